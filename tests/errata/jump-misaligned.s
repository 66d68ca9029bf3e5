# A jump that raises an address-misaligned exception does not write rd. a1 should be 0.
    la t0, 1f
    csrw mtvec, t0
    li t1, 0
    jalr t1, 2(t0)
1:  snez a1, t1
