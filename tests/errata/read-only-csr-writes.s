# A write to a read-only CSR raises an illegal-instruction exception. a1 should be 2.
    la t0, 1f
    csrw mtvec, t0
    csrw mcause, zero
    csrrs t1, cycle, t0
1:  csrr a1, mcause
