//! The ISA extensions that hartfuzz tests.

/// A set of instructions that a core has or lacks as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Extension {
    I,
    /// M implies `Zmmul`, so the instruction table lists only division under M.
    M,
    /// Both `Zaamo` and `Zalrsc`.
    A,
    F,
    D,
    /// The 16-bit instructions of Zca. The letter `c` also gives `Zcf` and `Zcd` if F and D are
    /// present.
    C,
    /// Zicsr is always present, because machine mode needs it.
    Zicsr,
    Zifencei,
    Zmmul,
    Zaamo,
    Zalrsc,
    /// `mret`, `sret`, `wfi` and `sfence.vma`. The profile's modes say which of them work.
    Privileged,
    Zicbom,
    Zicbop,
    Zicboz,
    Zicond,
    Zabha,
    Zacas,
    /// `amocas.b` and `amocas.h`, which come with Zabha and Zacas together.
    NarrowCas,
    Zalasr,
    Zawrs,
    Zcb,
    Zcd,
    Zcf,
    Zba,
    Zbb,
    Zbs,
    Ztso,
    Sstc,
    Svinval,
}
