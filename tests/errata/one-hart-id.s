# Each hart has its own id. a1 should be 0 on every hart.
    csrr a1, mhartid
    xor a1, a1, a0
