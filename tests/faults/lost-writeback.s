# Hart 0 writes a word, evicts it and must read the same value back. Hart 1 keeps reading the word,
# at varying intervals.
    li s2, DATA + 0x1000
    li t0, 300
    bnez a0, 2f
1:  sd t0, 0(s1)
    ld t1, 0(s2)
    ld t1, 0(s1)
    sub t1, t1, t0
    or a1, a1, t1
    addi t0, t0, -1
    bnez t0, 1b
    j done
2:  ld t1, 0(s1)
    andi t1, t0, 15
3:  addi t1, t1, -1
    bgez t1, 3b
    addi t0, t0, -1
    bnez t0, 2b
