# The barrier between sections: a fence, a wait for all harts, a fence, and then a random delay.
#
# Plain loads and stores only, so it serves cores without atomics. Each hart counts its barriers in
# its own word of ARRIVALS, and waits until no word is behind. A hart can be one barrier ahead of
# another, never two.
#
# Call with `jal link`, with the barrier's number (from 1) in a and the address of the hart's own
# word in b. The hart's noise state, which is not zero, is at NOISE(data). Clobbers a, b and c.

barrier:
    fence rw, rw
    sw a, 0(b)
    # ARRIVALS may be in an uncached alias beyond the 2 GiB that `la` reaches. Then use `li`.
    .if XLEN == 64 && (ARRIVALS - barrier - 8 + 0x80000800) >> 32
    li b, ARRIVALS
    .else
    la b, ARRIVALS
    .endif
    .rept HARTS
1:  lw c, 0(b)
    blt c, a, 1b
    addi b, b, 4
    .endr
    fence rw, rw

skew:
    # Advance the hart's random state by one step of xorshift.
    lx a, NOISE(data)
    slli b, a, 13
    xor a, a, b
    srli b, a, SHIFT_RIGHT
    xor a, a, b
    slli b, a, SHIFT_LEFT
    xor a, a, b
    sx a, NOISE(data)

    # Wait up to SKEW rounds, short waits most often: most races are decided within a few cycles.
    andi b, a, 3
    srli a, a, 8
    andi a, a, SKEW
    srl a, a, b
1:  addi a, a, -1
    bge a, zero, 1b
    jr link
