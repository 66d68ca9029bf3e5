# Under MPRV, a load has the rights of the mode in MPP. Here that is U, and the page is no user page.
# a1, which is mcause, should be 13.
    li t0, -1
    csrw pmpaddr0, t0
    csrwi pmpcfg0, 0x1f
    li t0, RAM >> 2 | 0xcf
    sd t0, 8 * (RAM >> 30)(s1)
    li t0, 8 << 60 | DATA >> 12
    csrw satp, t0
    sfence.vma
    la t0, 1f
    csrw mtvec, t0
    li t0, 1 << 17
    csrw mstatus, t0
    ld t0, 0(s1)
    ecall
1:  csrr a1, mcause
    csrw mstatus, zero
