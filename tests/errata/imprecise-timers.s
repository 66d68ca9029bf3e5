# When an interrupt is taken, exactly the instructions before mepc have had their effect. The loop
# keeps t3 and t4 equal, and the handler resumes it. a1 should be 0.
    la t0, 2f
    csrw mtvec, t0
    slli t0, a0, 3
    li s2, CLINT + 0x4000
    add s2, s2, t0
    li t3, 0
    li t4, 0
    li t5, 1
    li s3, 64
    li t0, 0x80
    csrw mie, t0
    csrsi mstatus, 8
1:  sw zero, 0(s2)
    sw zero, 4(s2)
    .rept 16
    divu t6, s1, t5
    add t3, t3, t6
    add t4, t4, s1
    .endr
    addi s3, s3, -1
    bnez s3, 1b
    csrci mstatus, 8
    xor a1, t3, t4
    snez a1, a1
    j done
2:  li t0, -1
    sw t0, 4(s2)
3:  csrw mip, zero
    csrr t0, mip
    andi t0, t0, 0x80
    bnez t0, 3b
    mret
