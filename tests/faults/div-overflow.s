    li t0, 1 << 31
    li t1, -1
    remw a1, t0, t1
