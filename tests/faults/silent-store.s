# Both harts share a line. Hart 0 stores to it and raises a flag, and hart 1 must then see the store.
    li t0, 1
    bnez a0, 2f
1:  ld t1, 64(s1)
    beqz t1, 1b
    ld t1, 0(s1)
    sh t0, 6(s1)
    fence
    sd t0, 128(s1)
    j done
2:  ld t1, 0(s1)
    fence
    sd t0, 64(s1)
3:  ld t1, 128(s1)
    beqz t1, 3b
    fence
    lh t1, 6(s1)
    sub a1, t1, t0
