# Minimal programs that test a SoC's interrupt lines and shared memory, for `hartfuzz doctor`.
#
# Each hart leaves its id plus 1 in a0, and in its word of ANSWERS. Before that, with LINE set, it
# raises that line of its own through the CLINT and waits for mip to show it; and with SHARED set,
# it waits for the answer of every hart, which it reads at that address.

    slli t0, a0, 2
    .if LINE == SOFTWARE
    li t1, MSIP
    slli t2, a0, MSIP_SHIFT
    add t1, t1, t2
    li t2, 1
    sw t2, 0(t1)
    .endif
    .if LINE == TIMER
    li t1, MTIMECMP
    slli t2, a0, MTIMECMP_SHIFT
    add t1, t1, t2
    sw zero, 0(t1)
    sw zero, 4(t1)
    .endif
    .if LINE
1:  csrr t2, mip
    andi t2, t2, LINE
    beqz t2, 1b
    .endif

    addi a0, a0, 1
    li t1, ANSWERS
    .if SHARED
    li t1, SHARED
    # Brings the line into any cache before the stores.
    lw t2, 0(t1)
    .endif
    add t0, t0, t1
    sw a0, 0(t0)
    .if SHARED
    .rept HARTS
1:  lw t2, 0(t1)
    beqz t2, 1b
    addi t1, t1, 4
    .endr
    .endif
    li x31, FINISHED
    j EXIT
