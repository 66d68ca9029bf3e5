//! The experiments, in an order in which each may rely on those before it.

mod cache;
mod clint;
mod csr_writes;
mod csrs;
mod device_and_dma;
mod extensions;
mod faults;
mod interrupts;
mod paging;
mod privilege;
mod rule;
mod rules;
mod sharing;
mod tval;
mod warl;

use super::{error::Result, prober::Prober};

/// Runs every experiment on the core, each after those whose results it needs.
pub async fn run_all(p: &mut Prober<'_>) -> Result {
    // Record a provisional `isa` now, so that the key comes first in the profile. The ISA is probed
    // later, which is cheaper once traps are known to work.
    let plain = p.known().isa.to_string();
    p.facts.learn("isa", plain);
    privilege::traps(p).await?;
    if p.known().has_traps() {
        csrs::prepare_frame(p).await?;
        privilege::pmp(p).await?;
        privilege::modes(p).await?;
    }
    extensions::isa(p).await?;
    extensions::cache_blocks(p).await?;
    sharing::coherence(p).await?;
    if p.known().has_traps() {
        paging::scheme(p).await?;
        csrs::presence(p).await?;
        csrs::misa(p).await?;
        csrs::hart_ids(p).await?;
        clint::lines(p).await?;
        clint::subword(p).await?;
        clint::timer_register(p).await?;
        csrs::extra_state(p).await?;
        warl::trap_vectors(p).await?;
        warl::masks(p).await?;
        privilege::returns_and_wfi(p).await?;
        paging::accessed_dirty(p).await?;
        paging::reserved_bits(p).await?;
        faults::hole(p).await?;
    }
    faults::misaligned(p).await?;
    if p.known().has_traps() {
        faults::priority(p).await?;
        faults::failed_sc(p).await?;
        faults::causes_and_tval(p).await?;
        warl::written_values(p).await?;
        interrupts::precision(p).await?;
        cache::geometry(p).await?;
    }
    sharing::reservation(p).await?;
    sharing::atomicity(p).await?;
    device_and_dma::device_and_dma(p).await?;
    rule::check(p, rules::RULES).await?;
    if p.known().has_traps() {
        let is_writable = rules::has_writable_minstret(p);
        p.facts.learn("choices.minstret_writable", is_writable);
        csr_writes::learn(p).await?;
    }
    rule::check(p, interrupts::RULES).await?;
    if p.known().has_traps() {
        privilege::pmp_locks(p).await?;
    }
    Ok(())
}
