# Sixteen zero bits are an illegal instruction. a1 should be 2.
    la t0, 1f
    csrw mtvec, t0
    csrw mcause, zero
    .word 0
1:  csrr a1, mcause
