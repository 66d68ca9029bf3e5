# The code that ends a run on a LiteX SoC: writes the hart's id and its exit status (x31) to the
# gateware's run control, and spins. With DUMPS_ITSELF, the hart first stores its state as
# snapshot.s would, in an area of its own.

    .irp dumping, 1, 0
    .if HART_ID
    li x30, HART_ID
    lw x30, 0(x30)
    .else
    csrr x30, mhartid
    .endif

    .if \dumping * DUMPS_ITSELF
    # No third register is free, so keep the exit status in the low bits of the dump address for
    # now.
    slli x30, x30, 10
    or x30, x30, x31
    li x31, DUMP
    add x30, x30, x31
    andi x31, x30, 3
    sub x30, x30, x31
    .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    sx x\n, 8 * \n(x30)
    .endr
    SAVE_OTHER_CSRS
    .if HAS_F
    li x1, STATUS_FS
    csrs mstatus, x1
    SAVE_FPRS
    SAVE_FLOAT_CSRS
    .endif
    auipc x1, 0
    sx x1, PC(x30)
    .endif
    .endr

    slli x31, x31, 8
    or x31, x31, x30
    li x30, EXIT_REGISTER
    fence
    sw x31, 0(x30)
    srli x31, x31, 8

    .if READBACK
    # Serve gateware/hart_readback.py: read from it the address of a line of RAM, and send it the
    # line's 64 bytes.
    li x1, READBACK
2:  lw x2, 0(x1)
    beqz x2, 2b
    slli x2, x2, UNUSED_BITS
    srli x2, x2, UNUSED_BITS
    addi x3, x2, 64
3:
    .if UNUSED_BITS
    ld x4, -1(x2)
    sd x4, 8(x1)
    .else
    lw x4, -1(x2)
    sw x4, 8(x1)
    lw x4, 3(x2)
    sw x4, 12(x1)
    .endif
    addi x2, x2, 8
    bne x2, x3, 3b
    j 2b
    .endif
1:  j 1b
