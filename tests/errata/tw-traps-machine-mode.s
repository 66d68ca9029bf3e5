# mstatus.TW applies only below M-mode. An IPI is pending, so wfi goes on at once. a1 should be 0.
    la t0, 2f
    csrw mtvec, t0
    csrw mcause, zero
    li t0, CLINT_STRIDE
    li t1, CLINT
    beqz a0, 1f
    add t1, t1, t0
1:  li t0, 1
    sw t0, 0(t1)
    csrwi mie, 8
    li t0, 1 << 21
    csrs mstatus, t0
    wfi
2:  csrr a1, mcause
