# jalr clears the lowest bit of its target. a1 should be 0.
    la t0, 1f
    la t1, 2f
    jalr zero, 1(t0)
1:  auipc a1, 0
    andi a1, a1, 1
    jr t1
2:
