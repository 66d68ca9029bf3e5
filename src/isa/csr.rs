//! Control and status registers, by address and by name.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The address of a control and status register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Csr(pub u16);

macro_rules! named_csrs {
    ($($name:ident = $address:literal,)*) => {
        impl Csr {
            $(pub const $name: Csr = Csr($address);)*
        }

        const NAMES: &[(&str, Csr)] = &[$((stringify!($name), Csr::$name)),*];
    };
}

named_csrs! {
    FFLAGS = 0x001, FRM = 0x002, FCSR = 0x003,
    SSTATUS = 0x100, SIE = 0x104, STVEC = 0x105, SCOUNTEREN = 0x106, SENVCFG = 0x10a,
    STIMECMP = 0x14d, STIMECMPH = 0x15d,
    SSCRATCH = 0x140, SEPC = 0x141, SCAUSE = 0x142, STVAL = 0x143, SIP = 0x144, SATP = 0x180,
    MSTATUS = 0x300, MISA = 0x301, MEDELEG = 0x302, MIDELEG = 0x303, MIE = 0x304, MTVEC = 0x305,
    MCOUNTEREN = 0x306, MCOUNTINHIBIT = 0x320,
    MVIEN = 0x308, MENVCFG = 0x30a, MSTATUSH = 0x310, MENVCFGH = 0x31a,
    HSTATUS = 0x600, MNSTATUS = 0x744,
    MSCRATCH = 0x340, MEPC = 0x341, MCAUSE = 0x342, MTVAL = 0x343, MIP = 0x344,
    DCSR = 0x7b0, DPC = 0x7b1, DSCRATCH0 = 0x7b2,
    MCYCLE = 0xb00, MINSTRET = 0xb02, MCYCLEH = 0xb80, MINSTRETH = 0xb82,
    CYCLE = 0xc00, TIME = 0xc01, INSTRET = 0xc02, CYCLEH = 0xc80, TIMEH = 0xc81, INSTRETH = 0xc82,
    MVENDORID = 0xf11, MARCHID = 0xf12, MIMPID = 0xf13, MHARTID = 0xf14,
}

/// The `pmpcfg` CSRs: the prefix of their names, the first address and the count.
const PMPCFG: (&str, u16, u16) = ("pmpcfg", 0x3a0, 16);
/// The `pmpaddr` CSRs: the prefix of their names, the first address and the count.
const PMPADDR: (&str, u16, u16) = ("pmpaddr", 0x3b0, 64);

impl Csr {
    /// `pmpcfg<number>`. RV64 has only the even ones.
    pub const fn pmpcfg(number: usize) -> Csr {
        Csr(PMPCFG.1 + number as u16)
    }

    /// The CSR `pmpaddr<number>`.
    pub const fn pmpaddr(number: usize) -> Csr {
        Csr(PMPADDR.1 + number as u16)
    }

    /// The `n` of `pmpcfg<n>`, or `None` for any other CSR.
    #[inline]
    pub fn pmpcfg_number(self) -> Option<usize> {
        self.number_in(PMPCFG)
    }

    /// The `n` of `pmpaddr<n>`, or `None` for any other CSR.
    #[inline]
    pub fn pmpaddr_number(self) -> Option<usize> {
        self.number_in(PMPADDR)
    }

    /// This CSR's index among the `count` CSRs from the address `first`, if it is one of them.
    #[inline]
    fn number_in(self, (_, first, count): (&str, u16, u16)) -> Option<usize> {
        self.0
            .checked_sub(first)
            .filter(|&n| n < count)
            .map(usize::from)
    }

    /// Whether the address is in the range of the counters, such as `mcycle`, `time` and `instret`.
    pub fn is_counter(self) -> bool {
        matches!(self.0 >> 8, 0xb | 0xc)
    }

    #[inline]
    pub const fn is_read_only(self) -> bool {
        self.0 >> 10 == 3
    }

    /// The lowest privilege level that may access this CSR, encoded as in `mstatus.MPP`.
    #[inline]
    pub const fn level(self) -> u8 {
        (self.0 >> 8) as u8 & 3
    }

    /// Looks up a CSR by its name, in any letter case.
    pub fn from_name(text: &str) -> Option<Csr> {
        if let Some(&(_, csr)) = NAMES
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(text))
        {
            return Some(csr);
        }
        let text = text.to_ascii_lowercase();
        [PMPCFG, PMPADDR]
            .into_iter()
            .find_map(|(name, first, count)| {
                let number: u16 = text.strip_prefix(name)?.parse().ok()?;
                (number < count).then(|| Csr(first + number))
            })
    }
}

/// Prints the CSR's name, or its address if it has no name.
impl fmt::Display for Csr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((name, _)) = NAMES.iter().find(|(_, csr)| csr == self) {
            return f.pad(&name.to_ascii_lowercase());
        }
        let numbered = |range: (&str, _, _)| Some(format!("{}{}", range.0, self.number_in(range)?));
        let name = numbered(PMPCFG).or_else(|| numbered(PMPADDR));
        f.pad(&name.unwrap_or_else(|| format!("{:#x}", self.0)))
    }
}
