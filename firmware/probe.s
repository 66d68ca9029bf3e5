# The code that runs the probe's snippets, short tests of what a core does. Each snippet starts in
# M-mode from the same state, with its hart's id in a0 and zero in a1 to a4. It ends at its last
# instruction or at its first trap, and leaves a record of a1 to a4 and of that trap.
#
# A snippet that is to go on after a trap puts the address at which to resume in s1. It then finds
# mcause, mepc, mtval and mstatus in s2 to s5. Its hart's msip is at s8, and its mtimecmp at s9. It
# may change t0 to t5.

vector:
    .rept 16
    jal s6, handler
    .endr
handler:
    csrr s2, mcause
    csrr s3, mepc
    .if READS_MTVAL
    csrr s4, mtval
    .endif
    csrr s5, mstatus
    # Clear MDT: Smdbltrp sets it at each trap, and makes the next trap fatal while it is set.
    .if XLEN == 64
    li t6, 1 << 42
    csrc mstatus, t6
    .endif
    ALLOW_TRAPS
    mv t6, s1
    la s1, record
    jr t6
    # TRAP_LENGTH is the number of instructions that retire between a trap and the code at s1.
    .equ TRAP_LENGTH, (. - handler) / 4 + 1

start:
    li t0, ACTIVE_HARTS
    bgeu a0, t0, finish
    li s0, RECORDS
    li s8, MSIP
    li s9, MTIMECMP
    mv t0, a0
1:  beqz t0, 2f
    addi s0, s0, HART_RECORD_BYTES
    li t1, MSIP_STRIDE
    add s8, s8, t1
    li t1, MTIMECMP_STRIDE
    add s9, s9, t1
    addi t0, t0, -1
    j 1b
    # Fall into `record` to set up the state in which snippets start. The record that this writes is
    # a dummy.
2:  la s10, snippet0

record:
    .if HAS_TRAPS
    csrw mie, zero
    ALLOW_TRAPS
    la t0, vector + VECTOR_MODE
    csrw mtvec, t0
    li t0, MPP | FS
    csrw mstatus, t0
    CLEAR_CSRS
    .endif
    .if HAS_PMP
    li t0, -1
    csrw pmpaddr0, t0
    csrwi pmpcfg0, 0x1f
    .endif
    .if HAS_PAGING
    sfence.vma
    .endif
    .if LOWERS_LINES
1:  csrr t0, mip
    andi t0, t0, LOWERS_LINES
    beqz t0, 2f
    .if LOWERS_LINES & MSIP_BIT
    sw zero, 0(s8)
    .endif
    .if LOWERS_LINES & MTIP_BIT
    li t0, -1
    sw t0, 4(s9)
    .endif
    j 1b
2:
    .endif
    li t0, 1
    .set slot, 0
    .irp register, a1, a2, a3, a4, s2, s3, s4, s5, s6, s7, t0
    sx \register, slot(s0)
    .set slot, slot + 8
    .endr
    addi s0, s0, slot
    .irp register, a1, a2, a3, a4, s4, s6, s7
    li \register, 0
    .endr
    la s1, record
    jr s10

finish:
    li x31, EXIT_FINISHED
    j EXIT

# The routines below are for snippets to call with `jal`.

# to_user and to_supervisor return to their caller in that mode.
to_user:
    li t0, MPP
    j 1f
to_supervisor:
    li t0, 2 << 11
1:  csrc mstatus, t0
    csrw mepc, ra
    mret

# raise_msip and raise_timer return once mip shows the interrupt as pending.
raise_msip:
    li t0, 1
    sw t0, 0(s8)
    li t1, MSIP_BIT
    j 1f
raise_timer:
    sw zero, 0(s9)
    sw zero, 4(s9)
    li t1, MTIP_BIT
1:  csrr t0, mip
    and t0, t0, t1
    beqz t0, 1b
    ret

# Writes a marker to mtval that no trap would write, to show whether the next trap changes mtval.
fill_mtval:
    .if WRITES_MTVAL
    li t0, DATA + 0x700
    csrw mtval, t0
    .endif
    ret

# Turns paging on with two superpages. One maps the code to itself for S-mode. The other, whose
# entry is at TEST_PTE and has the flags in t0, maps the address that this leaves in a4 to DATA.
    .equ SUPERPAGE_SHIFT, 14 + XLEN / 4
    .equ CODE_INDEX, (DATA >> SUPERPAGE_SHIFT) % (4096 / XBYTES)
    .equ TEST_INDEX, (CODE_INDEX + 2) % 256
    .equ TEST_PTE, TABLES + XBYTES * TEST_INDEX
    .equ SUPERPAGE_PTE, DATA >> SUPERPAGE_SHIFT << (SUPERPAGE_SHIFT - 2)
    .equ SATP_ON, 1 << (XLEN - 1)
map_page:
    li t1, SUPERPAGE_PTE
    or t0, t0, t1
    li t2, TEST_PTE
    sx t0, 0(t2)
    ori t1, t1, 0xcf
    li t2, TABLES + XBYTES * CODE_INDEX
    sx t1, 0(t2)
    li a4, TEST_INDEX << SUPERPAGE_SHIFT | DATA % (1 << SUPERPAGE_SHIFT)
start_paging:
    fence
    li t0, SATP_ON | TABLES >> 12
    csrw satp, t0
    sfence.vma
    ret

# Sets PMP to deny S-mode and U-mode the page at DATA, and leaves that address in a4.
deny_page:
    li a4, DATA
    li t0, DATA >> 2 | 0x1ff
    li t1, 0x1f18
# Writes t0 to pmpaddr0 and t1 to pmpcfg0. Region 1 spans all memory.
set_pmp:
    csrw pmpaddr0, t0
    li t0, -1
    csrw pmpaddr1, t0
    csrw pmpcfg0, t1
    .if HAS_PAGING
    sfence.vma
    .endif
    ret

# A barrier of all harts, which uses one word per hart from the address in t0. Preserves t0.
meet:
    slli t1, a0, 2
    add t1, t1, t0
    lw t2, 0(t1)
    addi t2, t2, 1
    fence rw, rw
    sw t2, 0(t1)
    .set slot, 0
    .rept ACTIVE_HARTS
1:  lw t1, slot(t0)
    blt t1, t2, 1b
    .set slot, slot + 4
    .endr
    fence rw, rw
    ret
