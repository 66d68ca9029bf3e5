# Programs of a few instructions that test a SoC's reset, shared memory and interrupt lines.
#
# Each hart has a record of one cache line, from RECORDS on. It adds its id plus 1 to the record's
# first word, and leaves the same in a0. With SHARED it does so through the address that harts
# share, and waits until every hart has written its record. With SPINS it then never exits.
#
# With LINE, hart OWNER first raises and clears its own interrupt LINE through the CLINT, and then
# leaves it raised. The other harts must not see it. Each puts an error code in its record's second
# word.

    .equ PASSED, 0

    # Clear the registers: they survive a reset, and a value that has just triggered a bug could
    # trigger it again here.
    .irp n, 1,2,3,4,5,6,7,8,9,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    li x\n, 0
    .endr

    li a1, PASSED
    .if LINE
    # Enable the interrupt, because some cores show it in mip only while it is enabled.
    li t1, LINE
    csrs mie, t1
    .if LINE == TIMER
    slli t0, a0, MTIMECMP_SHIFT
    li a2, MTIMECMP
    add a2, a2, t0
    li t1, -1
    sw t1, 4(a2)
    .else
    li a2, MSIP
    .endif
    li t1, OWNER
    bne a0, t1, answer

    .set step, 0
    .rept 4
    .set raised, step & 1
    .if step
    .if LINE == TIMER
    li t1, raised - 1
    sw t1, 0(a2)
    sw t1, 4(a2)
    .else
    li t1, raised
    sw t1, 0(a2)
    .endif
    fence
    .endif
    li a1, (step == 0) * STARTS_HIGH + raised * NEVER_RISES + (step == 2) * NEVER_FALLS
    li t0, POLLS
    li t1, raised * LINE
1:  addi t0, t0, -1
    beqz t0, answer
    csrr t2, mip
    andi t2, t2, LINE
    bne t2, t1, 1b
    .set step, step + 1
    .endr

    .if LINE == TIMER
    li a1, TIME_STANDS
    li t0, POLLS
    li a2, MTIME
    lw t1, 0(a2)
1:  addi t0, t0, -1
    beqz t0, answer
    lw t2, 0(a2)
    beq t2, t1, 1b
    .endif
    li a1, PASSED
    .endif

answer:
    li t1, RECORDS
    slli t0, a0, RECORD_SHIFT
    add t0, t0, t1
    .if SHARED
    # Load every record before the stores, so that an incoherent cache keeps stale copies.
    .set offset, 0
    .rept HARTS
    lw t2, offset(t1)
    .set offset, offset + (1 << RECORD_SHIFT)
    .endr
    .endif
    addi a0, a0, 1
    lw t2, 0(t0)
    add t2, t2, a0
    sw t2, 0(t0)
    .if SHARED
    .rept HARTS
1:  lw t2, 0(t1)
    beqz t2, 1b
    addi t1, t1, 1 << RECORD_SHIFT
    .endr
    .endif

    .if LINE
    li t1, OWNER + 1
    beq a0, t1, 1f
    fence
    csrr t2, mip
    andi t2, t2, LINE
    beqz t2, 1f
    li a1, SEEN_BY_OTHER
1:  sw a1, 4(t0)
    .endif

    .if SPINS
spin:
    j spin
    .endif
    li x31, FINISHED
    j EXIT
