//! Probes the CSR writes that the manual demands or allows, but that many cores leave out.

use super::csrs::csr_list;
use crate::{
    isa::Csr,
    probe::{error::Result, prober::Prober},
};

/// A core with any PMP entry has the CSRs of this many. Those that it does not implement are zero.
const PMP_CSRS: usize = 16;

/// Learns whether `misa` and `mcycle` take writes, and which spare `pmpaddr` registers read as zero.
pub async fn learn(p: &mut Prober<'_>) -> Result {
    let rewrite = "csrr t0, misa; csrw misa, t0; csrr a1, misa; xor a1, a1, t0";
    let is_kept = p.ask(rewrite).await?.value() == Some(0);
    p.facts.learn("choices.misa_writable", is_kept);

    let mut counts = p.known().choices.counters.contains(&Csr::MCYCLE);
    for value in [0x4000_0000, 0] {
        let code = format!(
            "li t0, {value}; csrw mcycle, t0; .rept 8; nop; .endr; csrr a1, mcycle; sub a1, a1, t0"
        );
        counts = counts && matches!(p.ask(code).await?.value(), Some(1..10_000));
    }
    p.facts.learn("choices.mcycle_writable", counts);

    let regions = p.known().pmp.regions;
    let spare = (regions..PMP_CSRS).filter(|_| regions > 0);
    let spare: Vec<_> = spare.map(Csr::pmpaddr).collect();
    let write_ones = |csr: &Csr| format!("li t0, -1; csrw {csr}, t0; csrr a1, {csr}");
    let answers = p.ask_each(spare.iter().map(write_ones)).await?;
    let zero = spare.into_iter().zip(answers);
    let zero: Vec<_> = (zero.filter(|(_, answer)| answer.value() == Some(0)))
        .map(|(csr, _)| csr)
        .collect();
    if !zero.is_empty() {
        p.facts.learn("choices.zero_csrs", csr_list(&zero));
    }
    Ok(())
}
