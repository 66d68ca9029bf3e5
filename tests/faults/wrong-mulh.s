    li t0, 1 << 40
    li t1, (1 << 40) | 0x5a0
    mulhu t0, t0, t1
    andi a1, t0, 1
