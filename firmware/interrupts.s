# The trap vector and the handler for interrupts that may land on any instruction of a stretch of
# test code (a window). src/anchor/transparent.rs describes the protocol.
#
# Exceptions and supervisor interrupts go on to the usual vector at PLANNED. A machine interrupt is
# checked, recorded and cleared, and the handler returns to the epc with every register as it was.
# Names in CamelCase are offsets in the hart's frame, the handler's private data, at which `link`
# points.

vector:
    j first_entry
    j PLANNED + 4
    j PLANNED + 8
    j entry_3
    j PLANNED + 16
    j PLANNED + 20
    j PLANNED + 24
    j entry_7
    j PLANNED + 32
    j PLANNED + 36
    j PLANNED + 40
    j entry_11

planned:
    j PLANNED

first_entry:
    sx link, SAVED_LINK(data)
    csrr link, mcause
    bgez link, planned
    # Of the standard interrupts, only the machine ones have this bit in their cause.
    andi link, link, 2
    beqz link, planned
    lx link, FRAME(data)
    sx a, SavedA(link)
    li a, 0
    j handler

    .irp cause, 3, 7, 11
entry_\cause:
    sx link, SAVED_LINK(data)
    lx link, FRAME(data)
    sx a, SavedA(link)
    li a, \cause
    j handler
    .endr

# On entry, register a holds the number of the vector entry that the hart took.
handler:
    sx b, SavedB(link)
    sx c, SavedC(link)
    sx d, SavedD(link)

    lx c, Record(link)
    lhu b, 0(c)
    addi d, b, 1
    sh d, 0(c)
    andi b, b, RECORDED_EPCS - 1
    slli b, b, 2
    add c, c, b
    csrr d, mepc
    sw d, 4(c)
    # If the interrupt came just before the `wfi` that waits for it, skip the `wfi`: it would never
    # wake.
    lx b, WfiPc(link)
    bne b, d, 1f
    addi d, d, 4
    csrw mepc, d

1:  csrr b, mcause
    li d, WrongEntry
    bgez b, violation
    .if CHECKS_ENTRY
    csrr c, mtvec
    andi c, c, 1
    neg c, c
    and c, c, b
    andi c, c, 63
    bne a, c, violation
    .endif
    li a, 1
    sll a, a, b
    li d, MaskedInMie
    csrr c, mie
    and c, c, a
    beqz c, violation
    li d, NotPending
    csrr c, mip
    and c, c, a
    beqz c, violation
    li d, MaskedInMstatus
    csrr c, mstatus
    li b, KNOWN_MPP | STATUS_MPIE
    and c, c, b
    li b, KNOWN_MPP
    beq b, c, violation
    .if CHECKS_PRIORITY
    # Check that no interrupt of higher priority was pending. By falling priority, the bits are 11,
    # 3 and 7.
    lw c, SeenPending(link)
    beqz c, 2f
    not b, a
    and c, c, b
    sw c, SeenPending(link)
    li d, OutOfTurn
    srli b, c, MEI_CAUSE
    bnez b, violation
    andi b, a, MTIP
    beqz b, 2f
    bnez c, violation
    .endif
2:  li d, NotRaised
    andi c, a, MTIP
    bnez c, timer
    andi c, a, MSIP
    beqz c, external

software:
    # The read of mip counts as device input, so this fence orders the load of the mailbox after it,
    # and so after the sender's store.
    fence i, r
    lx a, Mailbox(link)
    lbu b, 0(a)
    beqz b, violation
    lx b, Msip(link)
    sw zero, 0(b)
1:  csrr b, mip
    andi b, b, MSIP
    bnez b, 1b
    fence
    sb zero, 0(a)
    li d, 0
    j next

violation:
    lx c, Record(link)
    sh d, 2(c)
    li x31, EXIT_STRAY_TRAP
    j EXIT

external:
    .if HAS_EXTERNAL
    lw b, ExternalArmed(link)
    beqz b, violation
    lx b, Lines(link)
    lw a, HartId(link)
    sw a, 0(b)
    lx b, Claim(link)
    beqz b, 1f
    # The line must have fallen before the claim is completed, or the PLIC takes it for a new one.
    fence
    lw c, 0(b)
    addi a, a, 1
    li d, WrongClaim
    bne a, c, violation
    fence
    sw c, 0(b)
1:  csrr b, mip
    srli b, b, MEI_CAUSE
    andi b, b, 1
    bnez b, 1b
    sw zero, ExternalArmed(link)
    li d, USES_EXTERNAL
    j next
    .else
    j violation
    .endif

timer:
    .if HAS_TIMER
    lw b, Armed(link)
    beqz b, violation
    lx b, Mtime(link)
    lw c, 0(b)
    # Stop the timer. The address of mtimecmp is large enough as its high half, and saves a
    # register.
    lx b, Mtimecmp(link)
    sw b, 4(b)
1:  csrr b, mip
    andi b, b, MTIP
    bnez b, 1b
    sw zero, Armed(link)
    li d, USES_TIMER
    .else
    j violation
    .endif

# Raises the next interrupts. d has the bits of the sources to arm again. For the timer, c is a
# recent value of mtime.
next:
    lx a, NOISE(data)
    slli b, a, 13
    xor a, a, b
    srli b, a, SHIFT_RIGHT
    xor a, a, b
    slli b, a, SHIFT_LEFT
    xor a, a, b
    sx a, NOISE(data)
    lw b, Budget(link)
    beqz b, return
    addi b, b, -1
    sw b, Budget(link)

    .if HAS_EXTERNAL
    andi b, d, USES_EXTERNAL
    beqz b, 1f
    sw b, ExternalArmed(link)
    lx b, Lines(link)
    lw a, Request(link)
    sw a, 0(b)
    lx a, NOISE(data)
    .endif

1:
    .if HAS_TIMER
    andi d, d, USES_TIMER
    beqz d, send
    sw d, Armed(link)
    # The delay is a random multiple of the ticks that have just passed, so it suits any clock.
    # With the high half read first, a low half that wraps only makes the interrupt come sooner.
    lx b, Mtime(link)
    lw d, 4(b)
    fence i, i
    lw b, 0(b)
    sub c, b, c
    andi c, c, 63
    addi c, c, 1
    sw b, Now(link)
    lw b, Spread(link)
    and b, b, a
    sll c, c, b
    lw b, Now(link)
    add c, c, b
    lx b, Mtimecmp(link)
    sw c, 0(b)
    fence o, o
    sw d, 4(b)
    .endif

send:
    .if SENDS
    .if HAS_TIMER
    andi b, a, 4
    bnez b, delay
    .endif
    # Send an IPI to the next hart. Its inbox has a byte that says whether it accepts IPIs, and then
    # a mailbox byte that is set while one is under way.
    lx b, NextInbox(link)
    lbu c, 0(b)
    lbu d, 1(b)
    bgeu d, c, delay
    sb c, 1(b)
    fence
    lbu d, 0(b)
    bnez d, 1f
    sb zero, 1(b)
    j delay
1:  lx b, NextMsip(link)
    sw c, 0(b)
    .endif

    # Wait a random time, or the next timer tick would always come equally long after the return.
delay:
    srli a, a, 3
    andi a, a, 7
1:  addi a, a, -1
    bgez a, 1b

return:
    lx a, SavedA(link)
    lx b, SavedB(link)
    lx c, SavedC(link)
    lx d, SavedD(link)
    lx link, SAVED_LINK(data)
    mret
