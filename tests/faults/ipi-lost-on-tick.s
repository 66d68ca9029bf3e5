# msip must read as it was written. The loop's delay varies, so that some write meets a tick of
# mtime.
    bnez a0, done
    li s2, CLINT
    li t0, 600
    li t2, 1
1:  sw t2, 0(s2)
    lw t1, 0(s2)
    sw zero, 0(s2)
    xori t1, t1, 1
    or a1, a1, t1
    andi t1, t0, 3
2:  addi t1, t1, -1
    bgez t1, 2b
    addi t0, t0, -1
    bnez t0, 1b
