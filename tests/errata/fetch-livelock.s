# A load near the end of a page never retires. It should finish.
#
# The load misses and is replayed. Meanwhile the fetch runs on into the next group of four pages,
# whose entry takes the instruction TLB's only place. So the replay walks the page table, and the
# entry of the code's page pushes the load's line out of the direct-mapped data cache.
    .equ ROOT, RAM + 0x10000
    .equ MIDDLE, ROOT + 0x1000
    .equ LEAVES, ROOT + 0x2000
    .equ CODE, RAM + 0x3000
    .equ USER_PAGE, 0xdf
    bnez a0, done
    li t0, ROOT
    li t1, (MIDDLE >> 2) | 1
    sd t1, 8 * 2(t0)
    li t0, MIDDLE
    li t1, (LEAVES >> 2) | 1
    sd t1, 0(t0)
    li t0, LEAVES
    .irp page, 3, 4, 8
    li t1, ((RAM + 0x1000 * \page) >> 2) | USER_PAGE
    sd t1, 8 * \page(t0)
    .endr
    li t0, (8 << 60) | (ROOT >> 12)
    csrw satp, t0
    sfence.vma
    li t0, -1
    csrw pmpaddr0, t0
    csrwi pmpcfg0, 0x1f

    # In U-mode, at DISTANCE bytes before the end of page 3: lw a1, 0(s1); ecall
    li t0, CODE + 0x1000 - DISTANCE
    li t1, 0x0004a583
    sw t1, 0(t0)
    li t1, 0x00000073
    sw t1, 4(t0)
    fence.i
    csrw mepc, t0
    li t0, 3 << 11
    csrc mstatus, t0
    la t0, done
    csrw mtvec, t0
    mret
