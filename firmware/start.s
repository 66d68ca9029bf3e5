# The entry point, which sends each hart to its own first block.
#
# Registers: a0 holds the hart's id. a and b are free.

start:
    mv a, a0
    li b, HARTS
    bgeu a, b, idle
    slli a, a, 2
    la b, first_blocks
    add b, b, a
    jr b

# Harts beyond those that the profile uses wait here for ever.
idle:
    .if SLEEPS
    wfi
    .endif
    j idle

# The generator fills in one jump per hart, to that hart's first block.
first_blocks:
    .rept HARTS
    .word 0
    .endr
