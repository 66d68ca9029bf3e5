# Under Sv39, an address faults unless bits 63 to 39 equal bit 38. a1, which is mcause, should be 13.
    li t0, -1
    csrw pmpaddr0, t0
    csrwi pmpcfg0, 0x1f
    li t0, RAM >> 2 | 0xcf
    sd t0, 8 * (RAM >> 30)(s1)
    li t0, 8 << 60 | DATA >> 12
    csrw satp, t0
    sfence.vma
    la t0, 2f
    csrw mtvec, t0
    la t0, 1f
    csrw mepc, t0
    li t0, 1 << 11
    csrw mstatus, t0
    li t1, 1 << 62 | DATA
    mret
1:  ld t0, 0(t1)
    ecall
2:  csrr a1, mcause
