//! Probes memory accesses that fault: at which addresses, with which cause, and with which `mtval`.

use crate::{
    isa::{
        Cause::{self, *},
        Class, Extension, Mode,
    },
    probe::{
        answer::{Answer, Snippet, unanimous},
        document::hex,
        error::Result,
        facts::FoundErratum,
        prober::Prober,
    },
    profile::{Misaligned, Paging, Profile},
};

/// Pages that common memory maps leave unmapped. Each is read before it is written, in case it is
/// not.
const HOLE_CANDIDATES: [u64; 3] = [0x0800_0000, 0x5000, 0xe000_0000];
/// What a1 holds before an access, and must still hold after it faults.
const UNTOUCHED: u64 = 90;

/// An instruction that accesses the address in a4.
#[derive(Clone, Copy, PartialEq)]
struct Access {
    /// A short name for the kind of access, such as `load`.
    name: &'static str,
    class: Class,
    /// The instruction, as assembly.
    code: &'static str,
}

/// One instruction for each kind of memory access that can fault.
#[rustfmt::skip]
const ACCESSES: [Access; 6] = [
    Access { name: "load", class: Class::Load, code: "lw a1, 0(a4)" },
    Access { name: "store", class: Class::Store, code: "sw a1, 0(a4)" },
    Access { name: "jump", class: Class::Jump, code: "jalr a1, 0(a4)" },
    Access { name: "lr", class: Class::Lr, code: "lr.w a1, (a4)" },
    Access { name: "amo", class: Class::Amo, code: "amoadd.w a1, a1, (a4)" },
    Access { name: "sc", class: Class::Sc, code: "sc.w a1, a1, (a4)" },
];

impl Access {
    /// Whether the core's ISA has this kind of access.
    fn exists(self, profile: &Profile) -> bool {
        profile.isa.ops().any(|op| op.class() == self.class)
    }

    fn is_atomic(self) -> bool {
        matches!(self.class, Class::Lr | Class::Amo | Class::Sc)
    }
}

/// A condition under which an access must fault, such as an unmapped page.
#[derive(Clone, Copy, PartialEq)]
struct FaultCondition {
    /// The kind of exception in words, such as `page-fault`.
    name: &'static str,
    /// Code that leaves in a4 an address at which the condition holds.
    setup: &'static str,
    /// The causes for a load, a store and a fetch.
    causes: [Cause; 3],
}

/// The access-fault causes of a load, a store and a fetch.
const ACCESS_FAULTS: [Cause; 3] = [LoadAccessFault, StoreAccessFault, FetchAccessFault];
/// An access to an address at which the memory map has nothing.
const HOLE: FaultCondition = FaultCondition {
    name: "access-fault",
    setup: "li a4, HOLE",
    causes: ACCESS_FAULTS,
};
/// An access from U-mode to a page that PMP denies.
const PMP: FaultCondition = FaultCondition {
    setup: "jal deny_page; jal to_user",
    ..HOLE
};
/// An access from S-mode to a page whose page-table entry is invalid.
const UNMAPPED: FaultCondition = FaultCondition {
    name: "page-fault",
    setup: "li t0, 0; jal map_page; jal to_supervisor",
    causes: [LoadPageFault, StorePageFault, FetchPageFault],
};
/// An access to an address that is two bytes off a word boundary.
const MISALIGNED: FaultCondition = FaultCondition {
    name: "misaligned",
    setup: "li a4, DATA + 2",
    causes: [LoadMisaligned, StoreMisaligned, FetchMisaligned],
};

impl FaultCondition {
    /// The exception that `access` must raise under this condition.
    fn cause(self, access: Access) -> Cause {
        match access.class {
            Class::Load | Class::Lr => self.causes[0],
            Class::Jump => self.causes[2],
            _ => self.causes[1],
        }
    }

    /// Code that sets up the condition, and makes `access` at `offset` bytes past its address.
    fn snippet(self, access: Access, offset: u64) -> Snippet {
        let (setup, code) = (self.setup, access.code);
        format!(
            "jal fill_mtval; {setup}; addi a4, a4, {offset}; li a1, {UNTOUCHED}; @{code}; ecall"
        )
        .into()
    }
}

/// The ways in which an aligned access can fault on this core: a hole in the map, PMP or paging.
fn fault_conditions(profile: &Profile) -> Vec<FaultCondition> {
    let pmp = profile.pmp;
    let has_pmp = pmp.regions >= 2 && pmp.granularity <= 4096 && profile.has_mode(Mode::User);
    let all = [
        profile.memory.hole.map(|_| HOLE),
        has_pmp.then_some(PMP),
        (profile.paging != Paging::None).then_some(UNMAPPED),
    ];
    all.into_iter().flatten().collect()
}

/// Whether the access raised its exception at the right place, and changed no register.
fn faults_precisely(answer: &Answer, access: Access, cause: Cause) -> bool {
    if access.class == Class::Jump && cause != FetchMisaligned {
        let is_at_target = answer.trap.is_some_and(|trap| trap.epc == answer.a4);
        is_at_target && answer.cause() == Some(cause)
    } else {
        answer.exception() == Some(cause) && answer.a1 == UNTOUCHED
    }
}

/// Finds a page at which loads, stores and fetches all raise precise access faults.
pub async fn hole(p: &mut Prober<'_>) -> Result {
    'pages: for page in p.stated().memory.hole.into_iter().chain(HOLE_CANDIDATES) {
        if !p.facts.accepts("memory.hole", hex(page)) {
            continue;
        }
        for &access in &ACCESSES[..3] {
            for address in [page, page + 0xffc] {
                let code = format!("li a4, {address:#x}; li a1, {UNTOUCHED}; @{}", access.code);
                if !faults_precisely(&p.ask(code).await?, access, HOLE.cause(access)) {
                    continue 'pages;
                }
            }
        }
        p.facts.learn("memory.hole", hex(page));
        return Ok(());
    }
    p.facts.learn("memory.hole", "none");
    Ok(())
}

/// The profile's word for what a misaligned access did.
fn misaligned_choice(answer: &Answer) -> &'static str {
    match answer.exception() {
        Some(LoadMisaligned | StoreMisaligned) => "trap",
        Some(LoadAccessFault | StoreAccessFault) => "access_fault",
        None if answer.value() == Some(0) => "work",
        _ => "unknown",
    }
}

/// Learns what misaligned accesses do: within a word, and across a word, a cache line and a page.
pub async fn misaligned(p: &mut Prober<'_>) -> Result {
    let sizes = [
        (2, "lhu", "sh"),
        (4, "lw", "sw"),
        (p.known().xlen().bytes(), "lx", "sx"),
    ];
    let mut snippets: Vec<Snippet> = Vec::new();
    for ((bytes, load, store), offset) in [0, 1, 1, 2]
        .map(|n| sizes[n])
        .into_iter()
        .zip([1, 2, 63, 4095])
    {
        // Each snippet leaves zero in a1 if the access moved the bytes 1, 2, 3 and so on.
        let value = 0x0807_0605_0403_0201 & (u64::MAX >> (64 - 8 * bytes));
        let each_byte = |code| format!(".set n, 0; .rept {bytes}; {code}; .set n, n + 1; .endr");
        let start = format!("li a4, DATA + {offset}; li t1, {value:#x}");
        let fill = each_byte("li t0, n + 1; sb t0, n(a4)");
        let clear = each_byte("sb zero, n(a4)");
        let compare = each_byte("lbu t0, n(a4); xori t0, t0, n + 1; or a1, a1, t0");
        snippets.push(format!("{start}; {fill}; @{load} a1, 0(a4); xor a1, a1, t1").into());
        snippets.push(format!("{start}; {clear}; @{store} t1, 0(a4); {compare}").into());
    }
    // Try one snippet first: a core with no traps may halt, and each hang takes long.
    let first = p.ask(snippets[0].clone()).await?;
    let answers = match first.hung() {
        true => vec![first],
        false => p.ask_each(snippets.clone()).await?,
    };
    let choice = unanimous(answers.iter().map(misaligned_choice));
    p.facts
        .learn("choices.misaligned", choice.unwrap_or("unknown"));
    if !p.known().has_traps() {
        return Ok(());
    }
    let is_wrong = |answer: &Answer| misaligned_choice(answer) == "unknown";
    if let Some((snippet, answer)) = snippets.iter().zip(&answers).find(|(_, a)| is_wrong(a)) {
        p.facts.add_erratum(FoundErratum::new(
            "wrong-misaligned-access",
            "a misaligned access neither works nor raises its exception",
            "feature = \"misaligned\"",
            snippet,
            answer,
        ));
    }

    let atomics = ACCESSES[3..5]
        .iter()
        .filter(|access| access.exists(p.known()));
    let at_each_offset = |&access| [0, 61].map(|offset| MISALIGNED.snippet(access, offset));
    let snippets: Vec<_> = atomics.flat_map(at_each_offset).collect();
    let answers = p.ask_each(snippets).await?;
    let choice = unanimous(answers.iter().map(misaligned_choice));
    p.facts
        .learn("choices.misaligned_atomics", choice.unwrap_or("unknown"));
    Ok(())
}

/// Whether a misaligned access of this kind is known to raise an address-misaligned exception.
fn traps_if_misaligned(profile: &Profile, access: Access) -> bool {
    match access.class {
        Class::Jump => !profile.isa.has(Extension::C),
        _ if access.is_atomic() => profile.choices.misaligned_atomics == Misaligned::Trap,
        _ => profile.choices.misaligned == Misaligned::Trap,
    }
}

/// Each kind of access of the `wanted` classes, paired with each way in which it faults when
/// aligned.
fn aligned_cases(
    profile: &Profile,
    wanted: impl Fn(Class) -> bool,
) -> Vec<(Access, FaultCondition)> {
    let accesses = ACCESSES.into_iter();
    let accesses = accesses.filter(|access| access.exists(profile) && wanted(access.class));
    let at_each = |access| {
        fault_conditions(profile)
            .into_iter()
            .map(move |o| (access, o))
    };
    accesses.flat_map(at_each).collect()
}

/// Each kind of access of the `wanted` classes, paired with each way in which it faults: the ways
/// of [`aligned_cases`], and misalignment where that traps.
fn all_cases(profile: &Profile, wanted: impl Fn(Class) -> bool) -> Vec<(Access, FaultCondition)> {
    let mut cases = aligned_cases(profile, &wanted);
    for access in ACCESSES {
        if access.exists(profile) && wanted(access.class) && traps_if_misaligned(profile, access) {
            cases.push((access, MISALIGNED));
        }
    }
    cases
}

/// Learns whether misalignment is reported ahead of an access fault or page fault, or after it.
pub async fn priority(p: &mut Prober<'_>) -> Result {
    let mut cases = aligned_cases(p.known(), |class| !matches!(class, Class::Jump | Class::Sc));
    if !cases
        .iter()
        .all(|&(access, _)| traps_if_misaligned(p.known(), access))
    {
        cases.clear();
    }
    let answers = p
        .ask_each(cases.iter().map(|&(access, o)| o.snippet(access, 2)))
        .await?;
    let choices =
        cases
            .iter()
            .zip(answers)
            .map(|((_, condition), answer)| match answer.exception() {
                Some(LoadMisaligned | StoreMisaligned) => "first",
                Some(cause) if condition.causes.contains(&cause) => "last",
                _ => "unknown",
            });
    let choice = unanimous(choices).unwrap_or("unknown");
    p.facts.learn("choices.misaligned_priority", choice);
    Ok(())
}

/// Learns whether an SC without a reservation still raises the fault of its address.
pub async fn failed_sc(p: &mut Prober<'_>) -> Result {
    let cases = all_cases(p.known(), |class| class == Class::Sc);
    let answers = p
        .ask_each(cases.iter().map(|&(access, o)| o.snippet(access, 0)))
        .await?;
    let faults = unanimous(answers.iter().map(|answer| answer.exception().is_some()));
    p.facts
        .learn("choices.failed_sc_faults", faults == Some(true));
    Ok(())
}

/// Raises each access exception that the core has, checks that it is precise, and learns what
/// `mtval` holds after it.
pub async fn causes_and_tval(p: &mut Prober<'_>) -> Result {
    let sc_faults = p.known().choices.failed_sc_faults;
    let cases = all_cases(p.known(), |class| class != Class::Sc || sc_faults);
    let answers = p
        .ask_each(cases.iter().map(|&(access, o)| o.snippet(access, 0)))
        .await?;
    let mut samples = Vec::new();
    for (&(access, condition), answer) in cases.iter().zip(answers) {
        let (cause, snippet) = (condition.cause(access), condition.snippet(access, 0));
        if faults_precisely(&answer, access, cause) {
            samples.push(super::tval::Sample {
                cause,
                informative: answer.a4,
                snippet,
                answer,
            });
            continue;
        }
        let ops = p.known().isa.ops().filter(|op| op.class() == access.class);
        let ops: Vec<_> = ops.map(|op| op.mnemonic()).collect();
        let problem = match answer.exception() == Some(cause) {
            true => "writes rd though it raises",
            false => "does not raise",
        };
        p.facts.add_erratum(FoundErratum::new(
            &format!("{}-{}", access.name, condition.name),
            &format!("{} {problem} its exception: {cause}", access.code),
            &format!("instructions = {ops:?}, cause = {}", cause as u8),
            &snippet,
            &answer,
        ));
    }
    super::tval::learn(p, samples).await
}
