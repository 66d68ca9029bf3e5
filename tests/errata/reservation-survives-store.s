# Hart 0 stores to the word that hart 1 has reserved. Hart 1 then gets the line back with a store
# beside that word. Its SC must fail, so its a1 should be 1.
    li t1, 1
    bnez a0, 2f
1:  lw t0, 256(s1)
    beqz t0, 1b
    sw t1, 0(s1)
    fence
    sw t1, 512(s1)
    j done
2:  lr.w t0, (s1)
    fence
    sw t1, 256(s1)
3:  lw t0, 512(s1)
    beqz t0, 3b
    fence
    sw t1, 8(s1)
    sc.w a1, t1, (s1)
    snez a1, a1
