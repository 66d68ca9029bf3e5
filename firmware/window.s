# The routines that open and close a window: a stretch of test code in which an interrupt may land
# on any instruction. They are assembled after interrupts.s.

# Opens a window. Call with `jal link` in M-mode with MIE clear. a is the address of the window's
# record, b the number of times that the handler may raise more interrupts, and c the options. It
# ends by jumping to the handler's tail, which raises the first interrupts.
open:
    csrw mepc, link
    lx link, FRAME(data)
    sx a, SavedA(link)
    sx b, SavedB(link)
    sx c, SavedC(link)
    sx d, SavedD(link)
    sx a, Record(link)
    sw zero, 0(a)
    sw b, Budget(link)
    srli b, c, SPREAD_SHIFT
    sw b, Spread(link)
    li b, STATUS_MPP
    csrs mstatus, b
    li b, STATUS_MPIE
    csrc mstatus, b
    addi a, link, OwnMailbox
    andi b, c, ACCEPTS_IPIS
    beqz b, 1f
    lx a, Inbox(link)
    li b, 1
    sb b, 0(a)
    addi a, a, 1
1:  sx a, Mailbox(link)
    andi d, c, USES_TIMER | USES_EXTERNAL
    .if HAS_EXTERNAL
    sx zero, Lines(link)
    andi b, d, USES_EXTERNAL
    beqz b, opened
    la c, LINES_WORD
    lw c, 0(c)
    bnez c, 1f
    andi d, d, USES_TIMER
    j opened
    # The target has external lines, and c describes them as layout.h says.
1:  lw a, Spread(link)
    slli a, a, 7
    ori a, a, 0x7f
    slli a, a, 8
    lw b, HartId(link)
    or a, a, b
    sw a, Request(link)
    slli a, c, XLEN - 32
    srli a, a, XLEN - 32 + 12
    slli a, a, 12
    addi a, a, LINES_REGISTER_OFFSET
    sx a, Lines(link)
    li a, MEIP
    csrs mie, a
    lx a, Claim(link)
    bnez a, opened
    andi a, c, LINES_PLIC_PAGES
    beqz a, opened

    # Set up the PLIC, whose registers reset leaves undefined. Every hart writes the same values to
    # the enables of all contexts, so that no line reaches a context whose hart has not come here
    # yet.
    sw d, Now(link)
    slli a, a, LINES_PLIC_SHIFT
    andi c, c, LINES_TWO_CONTEXTS
    snez c, c
    sll d, b, c
    slli d, d, 12
    add d, d, a
    slli b, b, 2
    add b, b, a
    sx b, CallerA(link)
    li b, PLIC_THRESHOLDS
    add d, d, b
    sw zero, 0(d)
    addi d, d, 4
    sx d, Claim(link)
    lx b, CallerA(link)
    li d, 1
    sw d, 4(b)
    li b, PLIC_ENABLES
    add a, a, b
    li b, 2
    li d, 2 << HARTS
1:  sw b, 0(a)
    beqz c, 2f
    addi a, a, 0x80
    sw zero, 0(a)
2:  addi a, a, 0x80
    slli b, b, 1
    bne b, d, 1b
    fence
    lw d, Now(link)
opened:
    .endif
    .if HAS_TIMER
    lx c, Mtime(link)
    lw c, 0(c)
    .endif
    j next

# The handlers of the exceptions that a loop raises. Each mixes what the trap has left in its CSRs
# into the signature, and returns to the next instruction.
machine_skip:
    csrr link, mcause
    add signature, signature, link
    csrr link, mstatus
    srli link, link, 3
    andi link, link, KNOWN_MSTATUS >> 3
    xor signature, signature, link
    csrr link, mepc
    add signature, signature, link
    addi link, link, 4
    csrw mepc, link
    li resume, 0
    mret

supervisor_skip:
    .if HAS_SUPERVISOR
    csrr link, scause
    add signature, signature, link
    csrr link, sstatus
    andi link, link, KNOWN_SSTATUS
    xor signature, signature, link
    csrr link, sepc
    add signature, signature, link
    addi link, link, 4
    csrw sepc, link
    li resume, 0
    sret
    .endif

# Closes a window: stops its sources, and takes the interrupts that are still under way. Call with
# `jal link` in M-mode with MIE clear.
close:
    sx link, SAVED_LINK(data)
    lx link, FRAME(data)
    sx a, CallerA(link)
    sx b, CallerB(link)
    lx a, SAVED_LINK(data)
    sx a, CallerLink(link)
    sw zero, Budget(link)
    lx a, Inbox(link)
    sb zero, 0(a)
    fence
    .if HAS_TIMER
    lw a, Armed(link)
    beqz a, 1f
    lx a, Mtimecmp(link)
    sw zero, 0(a)
    sw zero, 4(a)
    .endif
1:  csrr a, mie
    sw a, CallerMie(link)

    .if HAS_EXTERNAL
    lx a, Lines(link)
    beqz a, 3f
    # Raise one last external interrupt and wait for it. No other code can raise one, so only here
    # is it tested with `wfi`, and against the priority of the other interrupts.
    lw b, ExternalArmed(link)
    bnez b, 1f
    lw b, Request(link)
    sw b, ExternalArmed(link)
    sw b, 0(a)
1:  li a, MEIP
    csrw mie, a
1:
    .if SLEEPS
    wfi
    .endif
    csrr b, mip
    and b, b, a
    beqz b, 1b
    lw b, CallerMie(link)
    not a, a
    and b, b, a
    sw b, CallerMie(link)
    .if SOURCES & MSIP
    lx a, Mailbox(link)
    addi b, link, OwnMailbox
    bne a, b, 2f
    lbu b, 0(a)
    bnez b, 1f
    li b, 1
    sb b, 0(a)
    lx a, Msip(link)
    sw b, 0(a)
1:  csrr b, mip
    andi b, b, MSIP
    beqz b, 1b
    .endif
2:  csrr b, mip
    li a, SOURCES | MEIP
    and b, b, a
    sw b, SeenPending(link)
    .endif

3:  li a, SOURCES
    csrs mie, a
    li a, STATUS_MIE
    csrs mstatus, a
1:  lw a, Armed(link)
    lw b, ExternalArmed(link)
    or a, a, b
    bnez a, 1b
1:  lx a, Mailbox(link)
    lbu a, 0(a)
    bnez a, 1b
    li a, STATUS_MIE
    csrc mstatus, a
    lw a, CallerMie(link)
    csrw mie, a
    lx a, CallerA(link)
    lx b, CallerB(link)
    lx link, CallerLink(link)
    jr link
