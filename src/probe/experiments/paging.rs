//! Probes address translation: the paging scheme, its widths, and the handling of A and D bits.

use crate::{
    isa::{Cause, Mode, Xlen, pte},
    probe::{answer::unanimous, error::Result, prober::Prober},
    profile::Paging,
};

const PAGE_SHIFT: u32 = 12;

/// Learns the paging scheme, and the widths of ASIDs and physical addresses.
pub async fn scheme(p: &mut Prober<'_>) -> Result {
    p.facts.learn("paging", "none");
    if !p.known().has_mode(Mode::Supervisor) {
        return Ok(());
    }
    let (scheme, asid_shift, asid_width) = match p.known().xlen() {
        Xlen::Rv32 => ("sv32", 22, 9),
        Xlen::Rv64 => ("sv39", 44, 16),
    };
    let fields = (1u64 << (asid_shift + asid_width)) - 1;
    let widths = format!("li t0, SATP_ON | {fields:#x}; csrw satp, t0; csrrw a1, satp, zero");
    let translates = "li t0, DATA; li t1, 99; sw t1, 0(t0)
         li t0, 0xc7; jal map_page; jal to_supervisor; lw a1, 0(a4); @ecall";
    let answers = p.ask_each([widths.as_str(), translates]).await?;
    let works = answers[1].exception() == Some(Cause::SupervisorEcall) && answers[1].a1 == 99;
    let Some(satp) = answers[0].value().filter(|_| works) else {
        return Ok(());
    };
    let has_sv48 = p.known().xlen() == Xlen::Rv64 && sv48_translates(p).await?;
    p.facts
        .learn("paging", if has_sv48 { "sv48" } else { scheme });
    let asid_bits = (satp >> asid_shift).trailing_ones().min(asid_width);
    p.facts.learn("choices.asid_bits", i64::from(asid_bits));
    let mut width = satp.trailing_ones().min(asid_shift) + PAGE_SHIFT;
    if p.known().pmp.regions > 0 {
        width = width.min(p.known().choices.physical_address_bits);
    }
    p.facts
        .learn("choices.physical_address_bits", i64::from(width));
    Ok(())
}

/// Puts a fourth level above the tables of Sv39, and loads through them.
async fn sv48_translates(p: &mut Prober<'_>) -> Result<bool> {
    // Go on only if `satp` reads back whole: a core that lacks Sv48 may keep part of the write.
    let code = "li t0, DATA; li t1, 99; sw t1, 0(t0); li t0, 0xc7; jal map_page
         li t0, TABLES + 0x1000; li t1, TABLES >> 2 | 1; sd t1, 0(t0); fence
         li t0, 9 << 60 | (TABLES + 0x1000) >> 12; csrw satp, t0; csrr t1, satp; bne t0, t1, 1f
         sfence.vma; jal to_supervisor; lw a1, 0(a4); @ecall; 1:";
    let answer = p.ask(code).await?;
    let works = answer.exception() == Some(Cause::SupervisorEcall) && answer.a1 == 99;
    Ok(works && p.facts.accepts("paging", "sv48"))
}

/// Learns whether a clear A or D bit raises a page fault, or is set by the hardware.
pub async fn accessed_dirty(p: &mut Prober<'_>) -> Result {
    if p.known().paging == Paging::None {
        return Ok(());
    }
    let cases = [
        (pte::A, "lw", Cause::LoadPageFault),
        (pte::D, "sw", Cause::StorePageFault),
    ];
    let snippet = |(bit, op, _): (u64, _, _)| {
        // D is clear in both cases, and A is clear only where it is the bit under test.
        let flags = pte::V | pte::R | pte::W | (pte::A & !bit);
        format!(
            "li t0, {flags}; jal map_page; la s1, 1f; jal to_supervisor; @{op} t0, 0(a4); ecall
             1: fence; li t0, TEST_PTE; lw a1, 0(t0)"
        )
    };
    let answers = p.ask_each(cases.map(snippet)).await?;
    let choices = cases.iter().zip(answers).map(|(&(bit, _, fault), answer)| {
        match (answer.cause(), answer.a1 & bit != 0) {
            (Some(cause), false) if cause == fault => "fault",
            (Some(Cause::SupervisorEcall), true) => "update",
            _ => "unknown",
        }
    });
    let choice = unanimous(choices).unwrap_or("unknown");
    p.facts.learn("choices.accessed_dirty", choice);
    Ok(())
}

/// Learns whether each reserved upper bit of a page-table entry raises a page fault.
pub async fn reserved_bits(p: &mut Prober<'_>) -> Result {
    if p.known().paging == Paging::None || p.known().xlen() == Xlen::Rv32 {
        return Ok(());
    }
    let bits = (0..64)
        .map(|n| 1 << n)
        .filter(|bit| bit & pte::RESERVED != 0);
    let snippet = |bit: u64| {
        format!("li t0, {bit:#x} | 0xcf; jal map_page; jal to_supervisor; @lw t0, 0(a4); ecall")
    };
    let answers = p.ask_each(bits.map(snippet)).await?;
    let faults = answers
        .iter()
        .map(|answer| answer.cause() == Some(Cause::LoadPageFault));
    let all_fault = unanimous(faults);
    p.facts
        .learn("choices.reserved_pte_bits_fault", all_fault == Some(true));
    if all_fault.is_none() {
        p.facts
            .note("only some reserved bits of a page-table entry fault, so none is tested");
    }
    Ok(())
}
