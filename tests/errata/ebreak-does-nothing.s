# With no debugger attached, ebreak raises a breakpoint exception. a1 should be 3.
    la t0, 1f
    csrw mtvec, t0
    csrw mcause, zero
    ebreak
1:  csrr a1, mcause
