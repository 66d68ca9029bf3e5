# A store writes the value of its data register, here 1. The slow division holds it back until the
# load, which gives 2, has ended. The second round runs from the cache. a1 should be 1.
    li t1, 1
    li t2, 2
    li t3, -1
    li s2, 2
    sw t2, 64(s1)
1:  mul t4, t1, t1
    divu t5, t3, t1
    sw t4, 0(s1)
    .rept 5
    nop
    .endr
    lw t6, 64(s1)
    lw a1, 0(s1)
    # A new dividend, since the core would reuse the last quotient at once.
    addi t3, t3, -1
    addi s2, s2, -1
    bnez s2, 1b
