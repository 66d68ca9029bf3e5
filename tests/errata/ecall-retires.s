# An instruction that traps does not retire. a1 should be 1, for the first csrr.
    la t0, 1f
    csrw mtvec, t0
    csrr t1, minstret
    ebreak
1:  csrr a1, minstret
    sub a1, a1, t1
