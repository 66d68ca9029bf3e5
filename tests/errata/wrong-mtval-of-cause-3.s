# An ebreak writes zero or its own address to mtval. a1 should be 0.
    la t0, 1f
    csrw mtvec, t0
    ebreak
1:  csrr a1, mtval
    csrr t0, mepc
    bne a1, t0, done
    li a1, 0
