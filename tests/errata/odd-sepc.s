# Bit 0 of sepc is always zero. a1 should be 0.
    ori t0, s1, 1
    csrw sepc, t0
    csrr a1, sepc
    andi a1, a1, 1
