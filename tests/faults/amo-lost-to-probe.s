# Hart 0 counts with AMOs, and each must read the count so far. Hart 1 keeps reading the word.
    li t0, 0
    li t2, 1
    li t3, 200
    bnez a0, 2f
1:  amoadd.d t1, t2, (s1)
    sub t1, t1, t0
    or a1, a1, t1
    addi t0, t0, 1
    blt t0, t3, 1b
    j done
2:  ld t1, 0(s1)
    addi t0, t0, 1
    blt t0, t3, 2b
