# A pending interrupt is taken as soon as a CSR write enables it. a1 should be 0.
    la t0, 2f
    csrw mtvec, t0
    slli t0, a0, 2
    li t1, CLINT
    add t0, t0, t1
    li t1, 1
    sw t1, 0(t0)
    csrwi mie, 8
1:  csrr t1, mip
    beqz t1, 1b
    li a1, 0
    .balign 32
    csrsi mstatus, 8
    .rept 4
    addi a1, a1, 1
    .endr
2:
