# SIE is off and SPIE on as S-mode takes a breakpoint. SPIE must then be off.
    bnez a0, done
    la t0, done
    csrw mtvec, t0
    la t0, 2f
    csrw stvec, t0
    li t0, -1
    csrw pmpaddr0, t0
    csrwi pmpcfg0, 0x1f
    csrwi medeleg, 8
    li t0, (1 << 11) | (1 << 5)
    csrw mstatus, t0
    la t0, 1f
    csrw mepc, t0
    mret
1:  ebreak
2:  csrr a1, sstatus
    andi a1, a1, 1 << 5
    ecall
