# The boot and exit code of a self-contained ELF: it starts and ends a run with no help from the
# platform.
#
# Each hart dumps its state into its own record of the signature, one value every 8 bytes. The last
# hart to finish, or the first to take an unplanned trap, copies the results behind the records and
# writes `tohost`. Within a run no hart waits for another, so it ends even when the others are stuck.
#
# With RUNS above 1, that hart then restores the memory that the run has changed, and all harts run
# the test again under the next timing seed. Each run's records and results go to a slot of their
# own. An unplanned trap ends the series, and so does a locked PMP entry, which only a reset clears.
#
# The host fills in the list of CSRs.

exit:
    # Only x30 is free, too few registers to compute the record's address. So try each hart id in
    # turn.
    .set hart, 0
    .rept HARTS
    csrr x30, mhartid
    addi x30, x30, -hart
    bnez x30, 1f
    la x30, RECORDS + hart * RECORD_BYTES
    j dump
1:
    .set hart, hart + 1
    .endr
park:
    .if SLEEPS
    wfi
    .endif
    j park

dump:
    .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,31
    sx x\n, GPRS + 8 * \n(x30)
    .endr

    # Dump the floating-point CSRs in a second pass, because switching the FPU on changes mstatus.
    .irp float, 0, 1
    .if \float * FLEN
    li t0, STATUS_FS
    csrs mstatus, t0
    .endif
    .set slot, CSRS
    .irp number @CSR_LIST@
    .if (\number <= LAST_FLOAT_CSR) == \float
    csrr t0, \number
    sx t0, slot(x30)
    .endif
    .set slot, slot + 8
    .endr
    .endr

    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    .if FLEN == 64
    fsd f\n, FPRS + 8 * \n(x30)
    .endif
    .if FLEN == 32
    fsw f\n, FPRS + 8 * \n(x30)
    .endif
    .endr

    # Disable all interrupts, or a pending one would keep waking the hart from its final `wfi`.
    csrw mie, zero

    # Switch PMP off, since a load that is half inside a region faults even in M-mode. Only locked
    # entries stay, and those grant reads of whole doublewords.
    la a3, SIGNATURE
    .set number, 0x3a0
    .rept PMP_CSRS
    csrw number, zero
    .if RUNS > 1
    csrr t0, number
    beqz t0, 1f
    li t0, 1
    sw t0, LOCKED(a3)
1:
    .endif
    .set number, number + XLEN / 32
    .endr
    .if PMP_CSRS * HAS_PAGING
    sfence.vma
    .endif

    # s1 is the number of the next run.
    lw s1, RUN(a3)
    addi s1, s1, 1
    li t1, EXIT_FINISHED
    mv t0, t1
    beq x31, t1, 1f
    li t0, EXIT_STRAY_TRAP
1:  fence rw, rw
    sw t0, 0(x30)
    fence rw, rw
    bne t0, t1, gather

    # Go on only if all harts are done. Each fences between its store and these loads, so at least
    # one sees that.
    la a0, RECORDS
    li a1, HARTS
1:  lw t0, 0(a0)
    bne t0, t1, wait
    addi a0, a0, RECORD_BYTES
    addi a1, a1, -1
    bnez a1, 1b

gather:
    # Only one hart may go on: QEMU never ends if two harts interleave their halves of `tohost`.
    .if HAS_AMO
    addi t0, a3, CLAIM
    amoswap.w t0, s1, (t0)
    bgeu t0, s1, wait
    .endif
    fence rw, rw
    la a0, RESULT_RANGES
    lw a2, SLOT_OFFSET(a3)
    jal copy

    .if RUNS > 1
    li t0, EXIT_FINISHED
    bne x31, t0, end
    lw t0, LOCKED(a3)
    bnez t0, end
    li t0, RUNS
    beq s1, t0, end
    li t0, SLOT_BYTES
    add t0, t0, a2
    sw t0, SLOT_OFFSET(a3)
    la a0, RESTORE_RANGES
    li a2, 0
    jal copy
    la a0, TIMING_SEED
    lw t0, 0(a0)
    li t1, SEED_STEP
    add t0, t0, t1
    sw t0, 0(a0)
    fence
    sw s1, RUN(a3)
    fence
    .if WAKES
    li a0, MSIP
    li a1, HARTS
    li t0, 1
    li t1, 1 << MSIP_SHIFT
1:  sw t0, 0(a0)
    add a0, a0, t1
    addi a1, a1, -1
    bnez a1, 1b
    .endif

# Waits for run s1 to begin. A hart that sleeps also waits for its IPI, so that `boot` clears it.
wait:
    .if WAKES
    csrwi mie, MSIP_BIT
    wfi
    csrr t0, mip
    andi t0, t0, MSIP_BIT
    beqz t0, wait
    .endif
    lw t0, RUN(a3)
    bne t0, s1, wait
    fence
    # Drop what a reset would: the reservation, translations, and code that the test has rewritten.
    .if HAS_SC
    addi t0, a3, SCRATCH
    sc.w t0, zero, (t0)
    .endif
    .if HAS_PAGING
    csrw satp, zero
    sfence.vma
    .endif
    .if HAS_FENCE_I
    fence.i
    .endif
    j boot
    .else
    j end
wait:
    j park
    .endif

end:
    li t0, COMPLETE
    sw t0, 0(a3)
    fence
    # Exit status 0, whatever the run showed: judging it is the host's job.
    la a0, TOHOST
    li t0, 1
    sw t0, 0(a0)
    sw zero, 4(a0)
    j park

# Copies the ranges of the table at a0. A row has a start, an end and a destination, to which a2 is
# added. An empty range ends the table. The loop is unrolled, since logs can be many kilobytes.
copy:
    .set BLOCK, 2 * XLEN
    lx t0, 0(a0)
    lx t1, 8(a0)
    lx a1, 16(a0)
    addi a0, a0, 24
    beq t0, t1, 3f
    add a1, a1, a2
    addi t3, t1, -BLOCK
    bltu t3, t0, 2f
1:
    .set offset, 0
    .rept 8
    lx t2, offset(t0)
    lx t4, offset + XLEN / 8(t0)
    sx t2, offset(a1)
    sx t4, offset + XLEN / 8(a1)
    .set offset, offset + XLEN / 4
    .endr
    addi t0, t0, BLOCK
    addi a1, a1, BLOCK
    bgeu t3, t0, 1b
2:  beq t0, t1, copy
    lx t2, 0(t0)
    sx t2, 0(a1)
    addi t0, t0, XLEN / 8
    addi a1, a1, XLEN / 8
    j 2b
3:  ret

# The first instruction of the image leads here. Simulators reset `mtimecmp` to zero, and boot ROMs
# wake harts by `msip`. A test expects no interrupt to be enabled or pending, so clear them all.
boot:
    csrw mie, zero
    csrci mstatus, STATUS_MIE
    csrr a0, mhartid
    li t0, HARTS
    bgeu a0, t0, park
    slli a0, a0, MSIP_SHIFT
    .if HAS_MSIP
    li t0, MSIP
    add t0, t0, a0
    sw zero, 0(t0)
    .endif
    .if HAS_TIMER
    slli a0, a0, MTIMECMP_SHIFT - MSIP_SHIFT
    li t0, MTIMECMP
    add t0, t0, a0
    li t1, -1
    sw t1, 4(t0)
    sw t1, 0(t0)
    .endif
    fence
    csrr a0, mhartid
    j START
