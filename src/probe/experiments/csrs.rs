//! Probes which CSRs the core has, and the values of `misa` and `mhartid`.

use toml_edit::Value;

use crate::{
    isa::{Cause, Csr, Extension, Mode, Xlen},
    iss::Hart,
    probe::{
        answer::{Answer, Snippet},
        document::hex,
        error::Result,
        facts::FoundErratum,
        prober::Prober,
    },
    profile::{Choices, Profile},
};

/// CSRs that few cores have or allow outside debug mode. Programs access them to provoke
/// exceptions.
const OFTEN_ABSENT: [Csr; 6] = [
    Csr::TIME,
    Csr::DCSR,
    Csr::DPC,
    Csr(0x3ff),
    Csr(0x5ff),
    Csr(0x8ff),
];

/// Finds which CSRs the code around each snippet can zero, of those whose reset value could disturb
/// it, and whether `mtval` can be read and written.
pub async fn prepare_frame(p: &mut Prober<'_>) -> Result {
    let csrs = [
        Csr::MENVCFG,
        Csr::MENVCFGH,
        Csr::SENVCFG,
        Csr::MEDELEG,
        Csr::MIDELEG,
        Csr::MIP,
        Csr::SATP,
        Csr::MCOUNTINHIBIT,
    ];
    let answers = p
        .ask_each(csrs.map(|csr| format!("csrw {csr}, zero")))
        .await?;
    let cleared = csrs
        .iter()
        .zip(answers)
        .filter(|(_, a)| a.value().is_some());
    p.frame.cleared_csrs = cleared.map(|(&csr, _)| csr).collect();
    let answers = p.ask_each(["csrr t0, mtval", "csrw mtval, zero"]).await?;
    p.frame.reads_mtval = answers[0].value().is_some();
    p.frame.writes_mtval = answers[1].value().is_some();
    Ok(())
}

/// Reads a CSR, and writes it only if the read traps: a write to an unknown CSR could do anything.
fn access(csr: Csr) -> Snippet {
    format!("la s1, 1f; csrr a1, {csr}; j 2f; 1: mv a2, s2; @csrw {csr}, zero; 2:").into()
}

/// Whether the snippet that accessed a CSR read it without a trap.
fn is_readable(answer: &Answer) -> bool {
    answer.value().is_some() && answer.trap.is_none()
}

/// Whether both the read and the write of a CSR raised an illegal-instruction exception.
fn is_absent(answer: &Answer) -> bool {
    let illegal = Cause::IllegalInstruction;
    answer.a2 == illegal as u64 && answer.exception() == Some(illegal)
}

/// A TOML array of CSRs, by name where they have one and else by number.
pub(super) fn csr_list(csrs: &[Csr]) -> Value {
    let entry = |csr: &Csr| match Csr::from_name(&csr.to_string()) {
        Some(_) => csr.to_string().into(),
        None => hex(csr.0.into()),
    };
    csrs.iter().map(entry).collect()
}

/// Learns which CSRs are absent, and records an erratum for each required one that cannot be read.
pub async fn presence(p: &mut Prober<'_>) -> Result {
    counters(p).await?;
    let mut required = Hart::new(p.known(), 0).csrs();
    required.retain(|csr| csr.pmpaddr_number().or(csr.pmpcfg_number()).is_none());
    let stated = p.stated().choices.absent_csrs.clone();
    let mut csrs = [&required[..], &OFTEN_ABSENT, &stated].concat();
    csrs.sort();
    csrs.dedup();
    let answers = p.ask_each(csrs.iter().copied().map(access)).await?;

    let mut absent = Vec::new();
    for (&csr, answer) in csrs.iter().zip(&answers) {
        let with_this = [&absent[..], &[csr]].concat();
        if is_absent(answer) && p.facts.accepts("choices.absent_csrs", csr_list(&with_this)) {
            absent = with_this;
        }
        if required.contains(&csr) && !is_readable(answer) {
            p.facts.add_erratum(FoundErratum::new(
                &format!("no-{csr}"),
                &format!("{csr} cannot be read, though the core's modes and ISA need it"),
                &format!("csr = \"{csr}\""),
                &access(csr),
                answer,
            ));
        }
    }
    let stated_value_is_valid = stated.iter().all(|csr| absent.contains(csr));
    p.facts.learn_among_valid(
        "choices.absent_csrs",
        csr_list(&absent),
        stated_value_is_valid,
    );
    Ok(())
}

/// Learns whether programs' set-up has to clear state that the profile does not describe.
pub async fn extra_state(p: &mut Prober<'_>) -> Result {
    let mut csrs = vec![
        Csr::MNSTATUS,
        Csr::MSTATUSH,
        Csr::MENVCFG,
        Csr::SENVCFG,
        Csr::MVIEN,
        Csr::HSTATUS,
    ];
    if !p.known().choices.counters.contains(&Csr::MCOUNTINHIBIT) {
        csrs.push(Csr::MCOUNTINHIBIT);
    }
    let read = |csr: &Csr| Snippet::from(format!("@csrr a1, {csr}"));
    let answers = p.ask_each(csrs.iter().map(read)).await?;
    for (csr, answer) in csrs.iter().zip(&answers).filter(|(_, a)| a.hung()) {
        p.facts.add_erratum(FoundErratum::new(
            &format!("{csr}-hangs"),
            &format!("an access to {csr} neither retires nor traps"),
            &format!("csr = \"{csr}\""),
            &read(csr),
            answer,
        ));
    }
    let mdt = ".if XLEN == 64; li t0, 1 << 42; csrs mstatus, t0; csrrc a1, mstatus, t0; and a1, a1, t0; .endif";
    let has_mdt = p.ask(mdt).await?.a1 != 0;
    let has_more =
        has_mdt || answers.iter().any(is_readable) || super::clint::ipi_survives_reset(p).await?;
    // A stated `true` is always valid, since clearing that state does no harm.
    let stated_value_is_valid = p.stated().choices.extra_csrs;
    p.facts
        .learn_among_valid("choices.extra_csrs", has_more, stated_value_is_valid);
    Ok(())
}

/// Learns which counter CSRs the core has.
async fn counters(p: &mut Prober<'_>) -> Result {
    let is_rv32 = p.known().xlen() == Xlen::Rv32;
    // Each snippet leaves zero in a1 if the CSR works, with its upper half on RV32.
    let snippet = |csr: Csr| match csr {
        Csr::MCOUNTINHIBIT => {
            format!("csrwi {csr}, 5; csrr a1, {csr}; andi a1, a1, 5; xori a1, a1, 5")
        }
        _ if is_rv32 => format!("csrr t0, {csr}; csrr t0, {}", csr.0 | 0x80),
        _ => format!("csrr t0, {csr}"),
    };
    let answers = p.ask_each(Choices::COUNTERS.map(snippet)).await?;
    let counters = Choices::COUNTERS.into_iter().zip(answers);
    let present = counters.filter(|(_, answer)| answer.value() == Some(0));
    let present: Vec<_> = present.map(|(csr, _)| csr).collect();
    p.facts.learn("choices.counters", csr_list(&present));
    Ok(())
}

/// The bit of an extension's letter in `misa`.
const fn misa_bit(name: char) -> u64 {
    1 << (name as u8 - b'a')
}

/// The letters of `misa` that experiments have tried, and those of them that work.
fn tried_and_working_letters(profile: &Profile) -> (u64, u64) {
    let has = |extension| profile.isa.has(extension);
    let letters = [
        ('i', true),
        ('e', false),
        ('m', has(Extension::M)),
        ('a', has(Extension::A)),
        ('f', has(Extension::F)),
        ('d', has(Extension::D)),
        ('c', has(Extension::C)),
        ('s', profile.has_mode(Mode::Supervisor)),
        ('u', profile.has_mode(Mode::User)),
    ];
    letters
        .iter()
        .fold((0, 0), |(tried, working), &(name, works)| {
            (
                tried | misa_bit(name),
                working | (misa_bit(name) * u64::from(works)),
            )
        })
}

/// Learns `misa`. Unless it is zero, it must name the XLEN and I, and nothing that the core lacks.
pub async fn misa(p: &mut Prober<'_>) -> Result {
    let snippet = Snippet::from("@csrr a1, misa");
    let answer = p.ask(snippet.clone()).await?;
    let Some(misa) = answer.value() else {
        return Ok(());
    };
    let (tried, working) = tried_and_working_letters(p.known());
    let bits = u64::from(p.known().xlen().bits());
    let (mxl_field, mxl) = (3 << (bits - 2), (bits / 32) << (bits - 2));
    let is_legal =
        misa & mxl_field == mxl && misa & misa_bit('i') != 0 && misa & tried & !working == 0;
    if misa == 0 || is_legal {
        p.facts.learn("choices.misa", hex(misa));
        return Ok(());
    }
    let right = mxl | working;
    p.facts.learn("choices.misa", hex(right));
    p.facts.add_erratum(FoundErratum::new(
        "wrong-misa",
        &format!("misa is {misa:#x}, which names another ISA than the core has"),
        &format!("csr = \"misa\", bits = {}", hex(misa ^ right)),
        &snippet,
        &answer,
    ));
    Ok(())
}

/// Records an erratum if `mhartid` differs from a hart's number.
pub async fn hart_ids(p: &mut Prober<'_>) -> Result {
    let snippet = Snippet::from("@csrr a1, mhartid; xor a1, a1, a0");
    let answers = p.ask_all_harts(snippet.clone()).await?;
    let wrong_bits = answers
        .iter()
        .filter_map(Answer::value)
        .fold(0, |a, b| a | b);
    if let Some(answer) = answers
        .iter()
        .find(|a| a.value().is_some_and(|bits| bits != 0))
    {
        p.facts.add_erratum(FoundErratum::new(
            "one-hart-id",
            "mhartid is not the hart's own number, as when a cluster is made of copies of one core",
            &format!("csr = \"mhartid\", bits = {}", hex(wrong_bits | 0xf)),
            &snippet,
            answer,
        ));
    }
    Ok(())
}
