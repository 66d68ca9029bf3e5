# Bit 0 of mepc is always zero. a1 should be 0.
    ori t0, s1, 1
    csrw mepc, t0
    csrr a1, mepc
    andi a1, a1, 1
