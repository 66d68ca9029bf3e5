# A machine software interrupt goes before a supervisor one. a1, the code in mcause, should be 3.
    la t0, 4f
    csrw mtvec, t0
    li t0, CLINT_STRIDE
    li t1, CLINT
    beqz a0, 1f
    add t1, t1, t0
1:  li t0, 1
    sw t0, 0(t1)
2:  csrr t0, mip
    andi t0, t0, 8
    beqz t0, 2b
    csrsi mip, 2
    csrwi mie, 10
    csrsi mstatus, 8
3:  j 3b
4:  csrr a1, mcause
    andi a1, a1, 15
