# sfence.vma is an illegal instruction in U-mode. a1, which is mcause, should be 2.
    li t0, -1
    csrw pmpaddr0, t0
    csrwi pmpcfg0, 0x1f
    la t0, 2f
    csrw mtvec, t0
    la t0, 1f
    csrw mepc, t0
    csrw mstatus, zero
    mret
1:  sfence.vma
    ecall
2:  csrr a1, mcause
