# On a core with M-mode alone, MPP can hold nothing else. a1 should be 3.
    csrw mstatus, zero
    csrr a1, mstatus
    srli a1, a1, 11
    andi a1, a1, 3
