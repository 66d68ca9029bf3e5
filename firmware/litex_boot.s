# The first code after the core's own boot ROM. A reset does not reach mtimecmp, so it is set here.

    csrr t0, mhartid
    slli t0, t0, 3
    li t1, MTIMECMP
    add t0, t0, t1
    li t1, -1
    sw t1, 4(t0)
    sw t1, 0(t0)
    fence
    li t0, ENTRY
    jr t0
