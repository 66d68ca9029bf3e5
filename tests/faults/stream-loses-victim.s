# Hart 0 writes every line of an area twice its cache's size, and must read the same values back.
    bnez a0, done
    li s2, DATA + 0x2000
    mv t0, s1
1:  sd t0, 0(t0)
    addi t0, t0, 64
    bne t0, s2, 1b
    mv t0, s1
2:  ld t1, 0(t0)
    xor t1, t1, t0
    or a1, a1, t1
    addi t0, t0, 64
    bne t0, s2, 2b
