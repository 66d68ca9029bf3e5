# mepc is the address of the instruction that trapped. a1 should be 0.
#
# The all-ones word waits in the decoder behind the division, and is predicted as a jump by -2.
    la t0, 2f
    csrw mtvec, t0
    .balign 32
    div t1, t0, t0
    nop
1:  .word 0xffffffff
2:  csrr t0, mepc
    la a1, 1b
    sub a1, a1, t0
