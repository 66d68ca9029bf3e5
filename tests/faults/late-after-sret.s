# An IPI is pending as sret leaves M-mode, so mepc must be the address that sret returns to.
    bnez a0, done
    la t0, 3f
    csrw mtvec, t0
    li t0, -1
    csrw pmpaddr0, t0
    csrwi pmpcfg0, 0x1f
    csrwi mie, 8
    li s2, CLINT
    li t0, 1
    sw t0, 0(s2)
1:  csrr t0, mip
    beqz t0, 1b
    la t1, 2f
    csrw sepc, t1
    sret
2:  .rept 8; nop; .endr
    ecall
3:  csrr t0, mepc
    sub a1, t0, t1
    sw zero, 0(s2)
