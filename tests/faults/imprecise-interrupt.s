# Each hart sends itself 40 IPIs, each of which lands among 40 increments. No increment may run
# twice.
    la t0, handler
    csrw mtvec, t0
    csrwi mie, 8
    csrsi mstatus, 8
    li s2, CLINT
    slli t0, a0, 2
    add s2, s2, t0
    li a1, -1600
    li t1, 1
    li t3, 40
1:  sw t1, 0(s2)
    .rept 40; addi a1, a1, 1; .endr
    .rept 20; nop; .endr
    addi t3, t3, -1
    bnez t3, 1b
    csrci mstatus, 8
    j done
handler:
    sw x0, 0(s2)
2:  csrr t4, mip
    andi t4, t4, 8
    bnez t4, 2b
    andi t4, t3, 3
3:  addi t4, t4, -1
    bgez t4, 3b
    mret
