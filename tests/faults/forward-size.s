# A halfword load must see the word store just before it. The loop warms up the caches.
    bnez a0, done
    li t0, 4
1:  sw t0, 0(s1)
    lh t1, 0(s1)
    sub t1, t1, t0
    or a1, a1, t1
    addi t0, t0, -1
    bnez t0, 1b
