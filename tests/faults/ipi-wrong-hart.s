# Hart 1 sends an IPI to hart 0 only, so hart 1's own mip must stay clear.
    beqz a0, done
    li s2, CLINT
    li t0, 1
    sh t0, 0(s2)
    lw t0, 0(s2)
    .rept 20; add t0, t0, t0; .endr
    csrr a1, mip
    sw zero, 0(s2)
