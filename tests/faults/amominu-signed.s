# An amominu.w of -1 into a zero word must leave zero, which is the lesser unsigned value.
    addi t0, s1, 4
    li t1, -1
    amominu.w x0, t1, (t0)
    lw a1, 4(s1)
