# A TOR region whose bounds are equal matches no address. a1 should be 0.
    la t0, 1f
    csrw mtvec, t0
    csrw mcause, zero
    li t0, (DATA + 4) >> 2
    csrw pmpaddr0, t0
    csrw pmpaddr1, t0
    li t0, -1
    csrw pmpaddr2, t0
    # Region 0 is off, 1 is TOR with no permission, and 2 allows everything.
    li t0, 0x1f0800
    csrw pmpcfg0, t0
    # MPRV, with U-mode in MPP.
    li t0, 1 << 17
    csrw mstatus, t0
    ld t1, 0(s1)
1:  csrw mstatus, zero
    csrr a1, mcause
