# A misa that is not zero names the base ISA. a1 should be 1, for I.
    csrr a1, misa
    srli a1, a1, 8
    andi a1, a1, 1
