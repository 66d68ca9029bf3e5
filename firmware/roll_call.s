# The least program that tries every hook of a SoC. Each hart leaves its id plus 1 in a0, and in
# its word of ANSWERS.

    csrr a0, mhartid
    slli t0, a0, 2
    addi a0, a0, 1
    li t1, ANSWERS
    add t0, t0, t1
    sw a0, 0(t0)
    li x31, FINISHED
    j EXIT
