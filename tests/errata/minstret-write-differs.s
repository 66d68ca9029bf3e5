# The instruction after a write of minstret reads the written value. a1 should be 0.
    li t0, 0x1000000
    csrw minstret, t0
    csrr a1, minstret
    sub a1, a1, t0
    snez a1, a1
