# An ecall writes zero to mtval. a1 should be 0.
    la t0, 1f
    csrw mtvec, t0
    ecall
1:  csrr a1, mtval
