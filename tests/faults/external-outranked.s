# Hart 0 has an external interrupt and an IPI pending, and enables both. The external interrupt must
# be taken first.
    bnez a0, done
    la t0, handler
    csrw mtvec, t0
    # Enable hart 0's external line in the PLIC: it is source 1, and the hart has context 0.
    li t1, 1
    li t0, 0xc000000
    sw t1, 4(t0)
    li t0, 0xc200000
    sw x0, 0(t0)
    li t0, 0xc002000
    li t2, 2
    sw t2, 0(t0)
    li t0, 0x100007f8
    li t2, 0x100
    sw t2, 0(t0)
    li t0, CLINT
    sw t1, 0(t0)
    li t2, 0x808
1:  csrr t3, mip
    and t3, t3, t2
    bne t3, t2, 1b
    csrw mie, t2
    csrsi mstatus, 8
2:  j 2b
handler:
    sw x0, 0(t0)
    csrw mie, x0
    csrr a1, mcause
    andi a1, a1, 15
    addi a1, a1, -11
