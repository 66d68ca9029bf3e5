# S-mode runs an ecall in a gigapage, which is then unmapped and flushed. The next fetch must fault.
    bnez a0, done
    li t0, -1
    csrw pmpaddr0, t0
    csrwi pmpcfg0, 0x1f
    li t0, (RAM >> 2) | 0xcf
    sd t0, 8(s1)
    li t0, (8 << 60) | (DATA >> 12)
    csrw satp, t0
    sfence.vma
    la s2, 3f
    li t0, RAM - (1 << 30)
    sub s2, s2, t0
    la t0, 1f
    j 2f
1:  sd zero, 8(s1)
    sfence.vma s2, zero
    la t0, 4f
2:  csrw mtvec, t0
    li t0, 1 << 11
    csrw mstatus, t0
    csrw mepc, s2
    mret
3:  ecall
4:  csrr a1, mcause
    addi a1, a1, -12
