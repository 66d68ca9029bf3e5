# Hart 0 writes data, then a flag. Hart 1 reads the flag with an acquiring AMO, then the data, which
# must not be older than the flag.
    li s2, DATA
    li t0, 0
    li t3, 100
    bnez a0, 2f
1:  addi t0, t0, 1
    sd t0, 0(s2)
    fence
    sd t0, 64(s2)
    .rept 30; nop; .endr
    blt t0, t3, 1b
    j done
2:  ld t1, 0(s2)
    li t4, 100
3:  addi t4, t4, -1
    bnez t4, 3b
    addi t2, s2, 64
    amoor.d.aq t0, x0, (t2)
    .rept 4; nop; .endr
    ld t1, 0(s2)
    sltu t1, t1, t0
    add a1, a1, t1
    blt t0, t3, 2b
