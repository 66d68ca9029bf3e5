# An IPI that shows in mip is taken as soon as a CSR write enables it. QEMU 7.2 is late at times:
# the sender's thread writes mip first, and only then asks the receiver's thread to look at it.
#
#     hartfuzz run late-ipi.S --soc qemu --target exec:qemu-system-riscv64
#
# tohost gets 1 if all rounds pass, and 3 if an interrupt was late.
    .equ ROUNDS, 2000000
    .equ MSIP, 0x2000000
    .equ MTIMECMP, 0x2004000

    .option norvc
    .globl _start
_start:
    li s0, MSIP
    la s1, ready
    csrr t0, mhartid
    li t1, 1
    beq t0, t1, sender
1:  bnez t0, 1b

    # While any other bit of mip is set, QEMU looks for interrupts anyway.
    li t0, MTIMECMP
    li t1, -1
    sd t1, 0(t0)
    la t0, handler
    csrw mtvec, t0
    csrwi mie, 8
    li s2, ROUNDS
round:
    li t0, 1
    sw t0, 0(s1)
1:  csrr t0, mip
    andi t0, t0, 8
    beqz t0, 1b
    csrsi mstatus, 8
due:
    nop
1:  j 1b

handler:
    sw zero, 0(s0)
1:  csrr t0, mip
    andi t0, t0, 8
    bnez t0, 1b
    csrr t0, mepc
    la t1, due
    li a0, 3
    bne t0, t1, end
    addi s2, s2, -1
    bnez s2, round
    li a0, 1
end:
    la t0, tohost
    sd a0, 0(t0)
1:  j 1b

sender:
    amoswap.w t0, zero, (s1)
    beqz t0, sender
    sw t0, 0(s0)
    j sender

    .data
    .balign 4096
ready:
    .word 0
    .balign 4096
    .globl tohost, fromhost
    .size tohost, 8
    .size fromhost, 8
tohost:
    .dword 0
    .balign 64
fromhost:
    .dword 0
