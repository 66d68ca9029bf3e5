//! Probes whether the core takes traps, which privilege modes it has, and its PMP.

use crate::{
    isa::{Cause, Mode, status},
    probe::{document::size, error::Result, prober::Prober},
};

/// Learns whether any exception reaches a handler. If none does, the core is tested with no CSRs.
pub async fn traps(p: &mut Prober<'_>) -> Result {
    p.facts.learn("modes", "m");
    // Each attempt has a mode for `mtvec`, code that enables traps, and an instruction that traps.
    // Some cores have only vectored mode. Smrnmi starts with `NMIE` clear, and Smdbltrp with `MDT`
    // set.
    let attempts = [
        (0, "", "ecall"),
        (1, "", "ecall"),
        (0, "", ".word 0xffffffff"),
        (0, "csrsi mnstatus, 8", "ecall"),
        (0, "csrw mstatush, zero", "ecall"),
        (0, "csrsi mnstatus, 8; csrw mstatush, zero", "ecall"),
    ];
    for (vector_mode, allow_traps, instruction) in attempts {
        (p.frame.vector_mode, p.frame.allow_traps) = (vector_mode, allow_traps);
        let code = format!("csrr t0, mip; li a1, 1; {instruction}");
        let answer = p.ask(code).await?;
        if answer.trap.is_some() && answer.a1 == 1 {
            return Ok(());
        }
    }
    p.facts.learn("modes", "none");
    p.facts.note(
        "no exception reaches a handler at mtvec, so CSRs, traps and interrupts are not tested",
    );
    Ok(())
}

/// Learns the number of PMP regions, their granularity and the width of physical addresses.
pub async fn pmp(p: &mut Prober<'_>) -> Result {
    // Write all ones to `pmpaddr0` while its region is off. The bits below the PMP granularity then
    // read back as zeros.
    let first = "csrw pmpcfg0, zero; li t0, -1; csrw pmpaddr0, t0; csrr a1, pmpaddr0";
    let count = "csrw pmpcfg0, zero; li t0, -1
         .set n, 0; .rept 64
         csrw 0x3b0 + n, t0; csrrw t1, 0x3b0 + n, zero; beqz t1, 1f; addi a1, a1, 1
         .set n, n + 1; .endr
         1:";
    let address = p.ask(first).await?.value().unwrap_or(0);
    if address == 0 {
        p.facts.learn("pmp.regions", 0);
        return Ok(());
    }
    let regions = p.ask(count).await?.a1;
    p.facts.learn("pmp.regions", regions as i64);
    let granularity = 4 << address.trailing_zeros().min(32);
    p.facts.learn("pmp.granularity", size(granularity));
    let width = (address.ilog2() + 3).min(56);
    p.facts
        .learn("choices.physical_address_bits", i64::from(width));

    // Check that a region keeps each matching mode that programs use: TOR, NA4 where the
    // granularity allows it, and NAPOT.
    let configs = [0x0d, if granularity == 4 { 0x15 } else { 0x1d }, 0x18];
    let keeps =
        |config| format!("csrwi pmpcfg0, {config}; csrr a1, pmpcfg0; xori a1, a1, {config}");
    let answers = p.ask_each(configs.map(keeps)).await?;
    if answers.iter().any(|answer| answer.value() != Some(0)) {
        p.facts.learn("weights.pmp", 0);
        p.facts
            .note("PMP lacks a matching mode or a permission, so its regions are not moved");
    }
    Ok(())
}

/// Learns whether a PMP entry can be locked until the next reset. Run it last: a lock that outlasts
/// the reset would spoil later snippets.
pub async fn pmp_locks(p: &mut Prober<'_>) -> Result {
    if p.known().pmp.regions < 2 {
        return Ok(());
    }
    // The snippet also tries to clear L again, which Smepmp allows while `mseccfg.RLB` is set.
    let read = "li t0, 0x8000; csrr a1, pmpcfg0; and a1, a1, t0";
    let lock = format!("li t0, 0x8000; csrs pmpcfg0, t0; csrc pmpcfg0, t0; {read}");
    let holds = p.ask(lock).await?.value() == Some(0x8000);
    let is_reset = p.ask(read).await?.value() == Some(0);
    p.facts.learn("choices.pmp_locks", holds && is_reset);
    if !(holds && is_reset) {
        p.facts
            .note("the L bit of a PMP entry does not hold until the next reset, so none is locked");
    }
    Ok(())
}

/// Learns the privilege modes by entering each, since `mstatus.MPP` may hold modes that the core
/// lacks.
pub async fn modes(p: &mut Prober<'_>) -> Result {
    let snippets = [
        "jal to_user; @ecall",
        "jal to_user; @csrr t0, mstatus; ecall",
        "jal to_supervisor; csrr t0, sstatus; @ecall",
    ];
    let answers = p.ask_each(snippets).await?;
    let has_user = answers[0].exception() == Some(Cause::UserEcall)
        && answers[1].exception() == Some(Cause::IllegalInstruction);
    let has_supervisor = answers[2].exception() == Some(Cause::SupervisorEcall);
    let modes = match (has_user, has_supervisor) {
        (false, _) => "m",
        (true, false) => "mu",
        (true, true) => "msu",
    };
    p.facts.learn("modes", modes);
    Ok(())
}

/// Learns whether `mret` and `sret` clear MPRV, and whether `wfi` traps below M-mode.
pub async fn returns_and_wfi(p: &mut Prober<'_>) -> Result {
    if !p.known().has_mode(Mode::User) {
        return Ok(());
    }
    let mut returns = vec!["li t0, MPRV; csrs mstatus, t0; jal to_user; @ecall"];
    let mut waits = vec!["li t0, TW; csrs mstatus, t0; jal to_user; @wfi; ecall"];
    if p.known().has_mode(Mode::Supervisor) {
        returns.push("li t0, MPRV; csrs mstatus, t0; la t0, 1f; csrw sepc, t0; sret; 1: @ecall");
        waits.insert(0, "jal to_user; @wfi; ecall");
        waits.push("li t0, TW; csrs mstatus, t0; jal to_supervisor; @wfi; ecall");
    }
    let answers = p.ask_each(returns).await?;
    let clears = answers.iter().all(|answer| {
        let is_clear = answer.trap.is_some_and(|t| t.status & status::MPRV == 0);
        is_clear && answer.exception() == Some(Cause::UserEcall)
    });
    p.facts.learn("choices.xret_clears_mprv", clears);

    // Stop at the first `wfi` that does not trap, since each sleeps until the watchdog fires.
    let mut traps = true;
    for wait in waits {
        traps = traps && p.ask(wait).await?.exception() == Some(Cause::IllegalInstruction);
    }
    p.facts.learn("choices.wfi_traps", traps);
    Ok(())
}
