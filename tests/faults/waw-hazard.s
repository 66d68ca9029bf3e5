# A write to a1 must win over an earlier division into a1 that finishes later. The loop brings the
# code into the cache.
    li t0, -1
    li t1, 1
    li t3, 3
1:  divu a1, t0, t1
    li a1, 0
    .rept 80; nop; .endr
    addi t3, t3, -1
    bnez t3, 1b
