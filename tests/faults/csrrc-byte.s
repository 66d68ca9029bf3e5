    li t0, -1
    csrw mscratch, t0
    csrc mscratch, t0
    csrr a1, mscratch
