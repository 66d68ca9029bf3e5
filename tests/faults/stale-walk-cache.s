# A megapage is used, and the non-leaf entry above it is cleared and flushed. The next load must
# fault.
    bnez a0, done
    la t0, 1f
    csrw mtvec, t0
    li t0, -1
    csrw pmpaddr0, t0
    csrwi pmpcfg0, 0x1f
    # The root page table points to itself, so that it also serves as the next level's table.
    li t0, (DATA >> 2) | 1
    sd t0, 8(s1)
    li t0, (RAM >> 2) | 0xcf
    sd t0, 8 * 3(s1)
    li t0, (8 << 60) | (DATA >> 12)
    csrw satp, t0
    sfence.vma
    # MPRV, with S-mode in MPP.
    li t2, (1 << 17) | (1 << 11)
    li s2, (1 << 30) | (3 << 21)
    csrw mstatus, t2
    ld t1, 0(s2)
    csrw mstatus, zero
    sd zero, 8(s1)
    sfence.vma
    csrw mstatus, t2
    ld t1, 0(s2)
    li a1, 1
1:  csrw mstatus, zero
