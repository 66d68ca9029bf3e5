# Stores a hart's state in the dump area. It runs in debug mode, where addresses are physical. The
# debugger has saved s0. All other registers are restored before `ebreak` returns to the debug
# module. The host replaces each SAVE_ line with stores of CSRs or FPRs.
#
# The pc is stored after the GPRs, and before anything that may trap. So the host can tell whether
# the routine ran, and can restore x1 to x3 if it did not end.

# The entry for a checkpoint, a snapshot without CSRs. x2 is 0 for a checkpoint and 1 for a
# snapshot.
checkpoint:
    li s0, DUMP
    sx x2, 16(s0)
    li x2, 0
    j registers

snapshot:
    li s0, DUMP
    sx x2, 16(s0)
    li x2, 1

registers:
    .irp n, 1,3,4,5,6,7,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    sx x\n, 8 * \n(s0)
    .endr
    csrr x1, dpc
    sx x1, PC(s0)
    beqz x2, 1f
    SAVE_OTHER_CSRS
1:
    .if HAS_F
    # Switch the FPU on, since the test may have switched it off.
    li x1, STATUS_FS
    csrrs x3, mstatus, x1
    SAVE_FPRS
    beqz x2, 1f
    SAVE_FLOAT_CSRS
1:  csrw mstatus, x3
    lx x3, 24(s0)
    .endif

    lx x1, 8(s0)
    lx x2, 16(s0)
    fence
    ebreak
