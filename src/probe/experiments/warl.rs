//! Learns what WARL (write any, read legal) fields hold, and checks that CSRs keep legal values.

use crate::{
    isa::{Cause, Csr, Interrupt, Mode},
    iss::Hart,
    probe::{
        answer::{Answer, Snippet},
        document::{hex, size},
        error::Result,
        facts::FoundErratum,
        prober::Prober,
    },
};

/// The size of a page, in bytes.
const PAGE: u64 = 4096;
/// The bits SSIP, STIP and SEIP, as in `mip`, `mie` and `mideleg`.
const SUPERVISOR_INTERRUPTS: u64 = 0x222;

/// The smallest alignment, up to a page, at which `mtvec` and `stvec` keep their base with this
/// value in their MODE field.
async fn alignment(p: &mut Prober<'_>, mode: u64) -> Result<Option<u64>> {
    // The snippet leaves in a1 the offset bits that did not read back.
    let snippet = |csr: &Csr| {
        let code = format!(
            "li t1, 4; li t2, {PAGE}
             1: li t0, DATA + {mode}; add t0, t0, t1; csrw {csr}, t0; csrr t3, {csr}
             beq t0, t3, 2f; or a1, a1, t1
             2: slli t1, t1, 1; bgeu t2, t1, 1b"
        );
        Snippet::looping(code, 120)
    };
    let count = 1 + usize::from(p.known().has_mode(Mode::Supervisor));
    let csrs = &[Csr::MTVEC, Csr::STVEC][..count];
    let answers = p.ask_each(csrs.iter().map(snippet)).await?;
    let lost = answers
        .iter()
        .fold(0, |lost, a| lost | a.value().unwrap_or(PAGE));
    Ok((lost < PAGE).then(|| (lost + 1).next_power_of_two().max(4)))
}

/// Whether an interrupt goes to the base of a vectored `mtvec`, as if it were direct.
async fn ignores_vectored_mode(p: &mut Prober<'_>) -> Result<bool> {
    let raise = match p.frame.lines {
        0 => return Ok(false),
        lines if lines & Interrupt::MachineSoftware.bit() != 0 => "raise_msip",
        _ => "raise_timer",
    };
    let snippet = Snippet::from(format!(
        "la t0, vector + 1; csrw mtvec, t0; jal {raise}; csrw mie, t1; csrsi mstatus, 8; 1: @j 1b"
    ));
    let answer = p.ask(snippet.clone()).await?;
    let ignores = answer.trap.is_some_and(|trap| trap.entry == 0);
    if ignores {
        p.facts.add_erratum(FoundErratum::new(
            "vectored-mode-ignored",
            "mtvec keeps vectored mode, but interrupts go to its base",
            r#"csr = "mtvec", bits = 1"#,
            &snippet,
            &answer,
        ));
    }
    Ok(ignores)
}

/// Learns which modes `mtvec` supports, and the alignment that each needs.
pub async fn trap_vectors(p: &mut Prober<'_>) -> Result {
    let (direct, mut vectored) = (alignment(p, 0).await?, alignment(p, 1).await?);
    if vectored.is_some() && ignores_vectored_mode(p).await? {
        vectored = None;
    }
    if direct.or(vectored).is_none() {
        // No base address read back from `mtvec` as written. Yet traps have reached their handler,
        // so writes work. Check whether reads of `mtvec` are wrong.
        let snippet =
            Snippet::from("la t0, vector; csrw mtvec, t0; @csrr a1, mtvec; xor a1, a1, t0");
        let answer = p.ask(snippet.clone()).await?;
        if answer.value().is_some_and(|bits| bits > 3) {
            p.facts.add_erratum(FoundErratum::new(
                "mtvec-reads-wrong",
                "mtvec does not read back the address to which traps go",
                &format!("csr = \"mtvec\", bits = {}", hex(p.known().xlen().mask())),
                &snippet,
                &answer,
            ));
        }
    }
    if let Some(bytes) = direct {
        p.facts.learn("choices.tvec_alignment", size(bytes));
    }
    if direct.or(vectored).is_some() {
        p.facts.learn("choices.vectored", vectored.is_some());
        p.facts.learn("choices.direct", direct.is_some());
    }
    if let Some(bytes) = vectored {
        p.facts.learn("choices.vector_alignment", size(bytes));
    }
    Ok(())
}

/// Learns the writable bits of `mie`, the delegation CSRs and the counter enables.
pub async fn masks(p: &mut Prober<'_>) -> Result {
    let writable = |csr| {
        format!(
            "li t0, -1; csrw {csr}, t0; csrrw a1, {csr}, zero; csrr t0, {csr}; not t0, t0; and a1, a1, t0"
        )
    };
    let csrs = [
        "mie",
        "mip",
        "medeleg",
        "mideleg",
        "mcounteren",
        "scounteren",
    ];
    let modes = p.known().modes.all().len();
    let tried = &csrs[..if modes == 1 { 1 } else { csrs.len() }];
    let answers = p.ask_each(tried.iter().map(writable)).await?;
    let [mie, mip, medeleg, mideleg, mut counteren, scounteren] =
        std::array::from_fn(|n| answers.get(n).and_then(Answer::value).unwrap_or(0));

    let mut interrupts: u64 = Interrupt::ALL.map(Interrupt::bit).iter().sum();
    if p.known().has_mode(Mode::Supervisor) {
        // The profile's `mie` may have SSIE and STIE only if software can also set them in `mip`.
        let by_software = Interrupt::SupervisorSoftware.bit() | Interrupt::SupervisorTimer.bit();
        interrupts &= mip | !by_software;
        let delegable = Cause::all().filter(|&cause| cause != Cause::MachineEcall);
        let delegable: u64 = delegable.map(Cause::bit).sum();
        p.facts.learn("choices.medeleg", hex(medeleg & delegable));
        p.facts
            .learn("choices.mideleg", hex(mideleg & SUPERVISOR_INTERRUPTS));
        counteren &= scounteren;
    } else {
        interrupts &= !SUPERVISOR_INTERRUPTS;
    }
    p.facts.learn("choices.mie", hex(mie & interrupts));
    if p.known().has_mode(Mode::User) {
        p.facts.learn("choices.counteren", hex(counteren & 7));
    }
    Ok(())
}

/// Whether `csr` ignores writes. Only `mscratch`, `mcause` and `mtval` are tested, since programs
/// can do without writing them. Any other CSR gives false.
async fn ignores_writes(p: &mut Prober<'_>, csr: Csr) -> Result<bool> {
    if ![Csr::MSCRATCH, Csr::MCAUSE, Csr::MTVAL].contains(&csr) {
        return Ok(false);
    }
    let code =
        format!("csrwi {csr}, 2; csrr t0, {csr}; csrwi {csr}, 4; csrr a1, {csr}; xor a1, a1, t0");
    Ok(p.ask(code).await?.value() == Some(0))
}

/// Checks that each CSR keeps the legal values that the ISS gives for this profile.
pub async fn written_values(p: &mut Prober<'_>) -> Result {
    /// The bit patterns from which the legal values to write to each CSR are made.
    const PATTERNS: [u64; 4] = [u64::MAX, 0x5555_5555_5555_5555, 0xaaaa_aaaa_aaaa_aaab, 0];
    let hart = Hart::new(p.known(), 0);
    let is_avoided = |csr: Csr| {
        let mut avoided = p
            .known()
            .errata
            .iter()
            .filter_map(|e| e.avoid.as_ref()?.csr.as_ref());
        avoided.any(|name| *name == csr.to_string())
    };
    let mut csrs = hart.csrs();
    csrs.retain(|&csr| {
        let is_measured = [Csr::MISA, Csr::MTVEC, Csr::STVEC, Csr::SATP].contains(&csr)
            || csr.pmpaddr_number().or(csr.pmpcfg_number()).is_some();
        !(csr.is_read_only() || csr.is_counter() || is_measured || is_avoided(csr))
    });
    // The snippet leaves in a1 the bits that read back wrong.
    let snippet = |&csr: &Csr| -> Snippet {
        let mut hart = hart.clone();
        let write = |pattern| {
            let value = hart.legal_write(csr, pattern);
            hart.set_csr(csr, value);
            let (expected, known) = (hart.csr(csr), hart.known_bits(csr));
            format!(
                "li t0, {value:#x}; csrw {csr}, t0; csrr t0, {csr}; li t1, {expected:#x}; xor t0, t0, t1; \
                 li t1, {known:#x}; and t0, t0, t1; or a1, a1, t0"
            )
        };
        PATTERNS.map(write).join("\n").into()
    };
    let snippets: Vec<_> = csrs.iter().map(snippet).collect();
    let answers = p.ask_each(snippets.clone()).await?;
    for ((csr, snippet), answer) in csrs.iter().zip(&snippets).zip(&answers) {
        let (name, note, avoid) = match answer.value() {
            Some(0) => continue,
            Some(_) if ignores_writes(p, *csr).await? => (
                format!("{csr}-ignores-writes"),
                format!("a write to {csr} changes nothing"),
                format!("csr = \"{csr}\", access = \"write\""),
            ),
            Some(bits) => (
                format!("{csr}-loses-bits"),
                format!("{csr} does not keep a legal value"),
                format!("csr = \"{csr}\", bits = {}", hex(bits)),
            ),
            None => (
                format!("{csr}-write-fails"),
                format!("a write of a legal value to {csr} traps or hangs"),
                format!("csr = \"{csr}\", access = \"write\""),
            ),
        };
        p.facts
            .add_erratum(FoundErratum::new(&name, &note, &avoid, snippet, answer));
    }
    Ok(())
}
