# An IPI lands while a long division is under way. The quotient must still be written.
    bnez a0, done
    la t0, handler
    csrw mtvec, t0
    csrwi mie, 8
    csrsi mstatus, 8
    li s2, CLINT
    li t0, -1
    li t1, 1
    li t3, 4
1:  li t2, 0
    sw t1, 0(s2)
    divu t2, t0, t1
    .rept 60; nop; .endr
    not t2, t2
    or a1, a1, t2
    addi t3, t3, -1
    bnez t3, 1b
    csrci mstatus, 8
    j done
handler:
    sw x0, 0(s2)
2:  csrr t4, mip
    andi t4, t4, 8
    bnez t4, 2b
    mret
