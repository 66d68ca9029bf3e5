# A second SC must fail, because the first one has ended the reservation.
    bnez a0, done
1:  lr.w t0, (s1)
    sc.w t0, s1, (s1)
    bnez t0, 1b
    sc.w t0, s1, (s1)
    seqz a1, t0
