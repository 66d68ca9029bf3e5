# Hart 1 polls a line. Hart 0 updates it 20 times with a constrained LR/SC loop, which must each
# time succeed within 30 tries.
    bnez a0, 4f
    li t3, 20
1:  ld t1, 64(s1)
    beqz t1, 1b
2:  li t0, 30
3:  addi t0, t0, -1
    bltz t0, 6f
    lr.d t1, (s1)
    .rept 8
    addi t1, t1, 1
    .endr
    sc.d t1, t1, (s1)
    bnez t1, 3b
    li t0, 40
7:  addi t0, t0, -1
    bnez t0, 7b
    addi t3, t3, -1
    bnez t3, 2b
    j 8f
6:  li a1, 1
8:  sd s1, 8(s1)
    j done
4:  sd s1, 64(s1)
5:  ld t1, 8(s1)
    beqz t1, 5b
