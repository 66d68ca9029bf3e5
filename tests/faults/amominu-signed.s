# Zero is the lesser, unsigned.
    addi t0, s1, 4
    li t1, -1
    amominu.w x0, t1, (t0)
    lw a1, 4(s1)
