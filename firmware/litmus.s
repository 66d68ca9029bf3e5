# One thread of a litmus test, run round after round. It is linked after barrier.s, and before the
# thread's own code, which starts at `test` and ends by jumping to `next_round`.
#
# Each round has its own copy of every variable, STRIDE bytes after the last round's, so nothing is
# reset and the host reads the final values where they lie. A copy ends in a spare word.
#
# The test leaves three registers alone: data, offset (of this round's copies) and log (where this
# round's registers go). It may use a, b, c and link.

    .balign VECTOR_ALIGNMENT
trap:
    li x31, EXIT_STRAY_TRAP
    j EXIT

thread:
    .if HAS_TRAPS
    la a, trap + VECTOR_MODE
    csrw mtvec, a
    .endif
    la data, STATE
    la log, LOG
    li offset, 0
    la a, TIMING_SEED
    lw a, 0(a)
    li b, SALT
    xor a, a, b
    ori a, a, 1
    sx a, NOISE(data)

round:
    # Set the cache state of each variable by two random bits: leave its line alone, load it (twice
    # as often), or make it dirty with a store to the spare word.
    lx c, NOISE(data)
    srli c, c, 14
    li b, COPIES
    add b, b, offset
    .rept VARIABLES
    andi a, c, 3
    beqz a, 2f
    addi a, a, -3
    beqz a, 1f
    lw a, 0(b)
    j 2f
1:  li a, STRIDE - 8
    add a, a, b
    sw zero, 0(a)
2:  srli c, c, 2
    li a, VARIABLE_PITCH
    add b, b, a
    .endr

    addi a, offset, 1
    li b, ARRIVAL
    jal link, barrier
    j test

next_round:
    li a, LOG_STRIDE
    add log, log, a
    li a, STRIDE
    add offset, offset, a
    li a, ROUNDS * STRIDE
    beq offset, a, 1f
    j round
1:  li x31, EXIT_FINISHED
    j EXIT

test:
