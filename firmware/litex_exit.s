# The exit area on a LiteX SoC: tells run control the hart's id and its status in x31, and parks.

    csrr x30, mhartid
    slli x31, x31, 8
    or x31, x31, x30
    li x30, EXIT_REGISTER
    fence
    sw x31, 0(x30)
    srli x31, x31, 8
1:  j 1b
