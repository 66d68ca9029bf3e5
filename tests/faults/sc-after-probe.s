# Hart 1 stores to the word between hart 0's LR and SC, so the SC must fail.
    li t0, 1
    bnez a0, 2f
    lr.d t1, (s1)
    fence
    sd t0, 64(s1)
1:  ld t1, 128(s1)
    beqz t1, 1b
    fence
    sc.d t1, t0, (s1)
    seqz a1, t1
    j done
2:  ld t1, 64(s1)
    beqz t1, 2b
    sd t0, 0(s1)
    fence
    sd t0, 128(s1)
