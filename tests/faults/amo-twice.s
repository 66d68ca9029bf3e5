# Each hart sends itself 64 IPIs, at varying distances before an AMO that increments its own word.
# The word must end at 64.
    la t0, handler
    csrw mtvec, t0
    csrwi mie, 8
    csrsi mstatus, 8
    li s2, CLINT
    slli t0, a0, 2
    add s2, s2, t0
    slli t0, a0, 6
    add s1, s1, t0
    li t1, 1
    li t3, 64
1:  andi t4, t3, 15
    slli t4, t4, 2
    la t0, 2f
    sub t0, t0, t4
    sw t1, 0(s2)
    jr t0
    .rept 15; nop; .endr
2:  amoadd.w x0, t1, (s1)
    .rept 20; nop; .endr
    addi t3, t3, -1
    bnez t3, 1b
    csrci mstatus, 8
    lw a1, 0(s1)
    addi a1, a1, -64
    j done
handler:
    sw x0, 0(s2)
3:  csrr t5, mip
    andi t5, t5, 8
    bnez t5, 3b
    mret
