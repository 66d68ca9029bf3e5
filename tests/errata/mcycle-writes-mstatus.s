# A write to mcycle changes no other CSR. a1, which is mstatus.MPIE, should be 0.
    li t0, 0x80
    csrc mstatus, t0
    csrw mcycle, t0
    csrr a1, mstatus
    and a1, a1, t0
