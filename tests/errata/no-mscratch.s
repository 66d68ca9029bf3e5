# mscratch keeps what is written. a1 should be 5.
    csrwi mscratch, 5
    csrr a1, mscratch
