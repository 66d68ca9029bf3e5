# Without the C extension, a jump to the middle of a word raises an exception. a1 should be 1, for
# an mepc that names the jump.
    la t0, 2f
    csrw mtvec, t0
    la t1, 1f
1:  jalr zero, 2(t0)
2:  csrr a1, mepc
    xor a1, a1, t1
    seqz a1, a1
