# The first code after the core's own boot ROM. It passes the hart's id on in a0. A reset may not
# reach mtimecmp, so this code sets it to its maximum.

    .if HART_ID
    li a0, HART_ID
    lw a0, 0(a0)
    .else
    csrr a0, mhartid
    .endif
    .if HAS_TIMER
    slli t0, a0, MTIMECMP_SHIFT
    li t1, MTIMECMP
    add t0, t0, t1
    li t1, -1
    sw t1, 4(t0)
    sw t1, 0(t0)
    .endif
    fence
    li t0, ENTRY
    jr t0
