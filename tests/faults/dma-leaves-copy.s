# Hart 0 caches a line, and has the DMA master write a doubleword of it. The hart must then load the
# new value.
    bnez a0, done
    li t0, RAM
    ld s2, 0x18(t0)
    li t0, 0xf80
    add s2, s2, t0
    ld t0, 0(s1)
    li t1, 77
    sw s1, 0(s2)
    sw t1, 0x40(s2)
    fence
    # The DMA command: one burst of one beat, which writes all eight byte lanes.
    li t0, 0x38ff
    sw t0, 0x60(s2)
1:  lw t0, 0x60(s2)
    bnez t0, 1b
    fence
    lw a1, 0(s1)
    sub a1, a1, t1
