# Hart 0 counts with AMOs, and each must read the count so far. Now and then hart 1 takes the line away.
    li t0, 0
    li t2, 1
    li t3, 600
    bnez a0, 2f
1:  amoadd.d t1, t2, (s1)
    sub t1, t1, t0
    or a1, a1, t1
    addi t0, t0, 1
    blt t0, t3, 1b
    j done
2:  li t0, 70
3:  mv t1, t0
4:  addi t1, t1, -1
    bnez t1, 4b
    sd t0, 8(s1)
    addi t0, t0, -1
    bnez t0, 3b
