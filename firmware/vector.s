# A trap vector that works in direct and vectored mode. There is one for M-mode and one for S-mode.
#
# Before a planned trap the test puts the address of its next block in `resume`, and that block
# clears it. So any other trap finds zero there and stops the run with the hart's state intact.
# `link` tells the next block which entry was taken.

vector:
    .rept ENTRIES
    jal link, 1f
    .endr
1:  beqz resume, stray
    jr resume

stray:
    .if SUPERVISOR
    # Enter M-mode to end the run: this `ecall` is never delegated, and leaves scause and sepc for
    # the host.
    ecall
    .else
    li x31, EXIT_STRAY_TRAP
    j EXIT
    .endif
