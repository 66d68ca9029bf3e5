# The boot and exit code of a self-contained ELF: it starts and ends a run with no help from the
# platform.
#
# Each hart dumps its state into its own record of the signature, one value every 8 bytes. The last
# hart to finish, or the first to take an unplanned trap, copies the results behind the records and
# writes `tohost`. No hart waits for another, so the run ends even when the others are stuck.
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
    bne t0, t1, park
    addi a0, a0, RECORD_BYTES
    addi a1, a1, -1
    bnez a1, 1b

gather:
    la a3, SIGNATURE
    # Only one hart may go on: QEMU never ends if two harts interleave their halves of `tohost`.
    .if HAS_AMO
    addi t0, a3, CLAIM
    amoswap.w t0, t1, (t0)
    bnez t0, park
    .endif
    fence rw, rw

    # RANGES holds pairs of a start and an end, and then an empty range.
    la a0, RANGES
    la a1, COPIES
1:  lx t0, 0(a0)
    lx t1, 8(a0)
    addi a0, a0, 16
    beq t0, t1, 3f
    # Copy 32 bits at a time, since a wider load that is half inside a PMP region faults even in
    # M-mode.
2:  lw t2, 0(t0)
    sw t2, 0(a1)
    addi t0, t0, 4
    addi a1, a1, 4
    bne t0, t1, 2b
    j 1b

3:  li t0, COMPLETE
    sw t0, 0(a3)
    fence
    # Exit status 0, whatever the run showed: judging it is the host's job.
    la a0, TOHOST
    li t0, 1
    sw t0, 0(a0)
    sw zero, 4(a0)
    j park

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
