# A routine in set 45 of the instruction cache runs, is rewritten from `li a1, 1` to `li a1, 0`, and
# runs again after a fence.i.
    bnez a0, done
    li s2, DATA + 45 * 64
    li t0, 0x0000806700100593
    sd t0, 0(s2)
    fence.i
    jalr s2
    li t0, 0x00000593
    sw t0, 0(s2)
    fence.i
    jalr s2
