# A signed division does not depend on an unsigned one before it. a1 should be -7 / 3 + 2, which is 0.
    li t0, -7
    li t1, 3
    divu t2, t0, t1
    div a1, t0, t1
    addi a1, a1, 2
    snez a1, a1
