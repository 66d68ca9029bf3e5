# Hart 0 reads the device 20 times, each between a cached store and a cached load. The device must
# count 20 reads.
    bnez a0, done
    li t0, RAM
    ld s2, 0x10(t0)
    sw x0, 0(s2)
    fence
    li t1, 20
1:  sd t1, 0(s1)
    lw t2, 0x20(s2)
    ld t3, 8(s1)
    add t2, t2, t2
    addi t1, t1, -1
    bnez t1, 1b
    fence
    lbu a1, 2(s2)
    addi a1, a1, -20
