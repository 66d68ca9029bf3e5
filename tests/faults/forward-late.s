# A load keeps the data array busy, so that a store is still buffered when the next load reads its
# byte. That load must see the store.
    bnez a0, done
    li t0, 4
1:  sd t0, 0(s1)
    ld t2, 8(s1)
    lb t1, 0(s1)
    sub t1, t1, t0
    or a1, a1, t1
    addi t0, t0, -1
    bnez t0, 1b
