//! Links snippets (short pieces of test assembly) with `firmware/probe.s` into a memory image, and
//! reads back the result that each snippet recorded.

use std::fmt::Write;

use super::answer::{Answer, Snippet, SnippetEnding, Trap};
use crate::{
    isa::{AsmError, Csr, Interrupt, Symbols, assemble, status},
    profile::{Paging, Profile},
    program::{Image, Observation, Segment, layout},
};

/// The assembly that runs around the snippets, and records their results.
const SOURCE: &str = include_str!("../../firmware/probe.s");

/// The offset in RAM of the code. All of an image fits in the 48 KiB that the smallest RAM leaves
/// to it.
const CODE: u64 = 0x1000;
/// The offset of the records, in which each hart stores the result of each snippet.
const RECORDS: u64 = 0x6000;
/// Two pages for the snippets' own use. They start with [`ZEROED_BYTES`] of zeros.
const DATA: u64 = 0x7000;
/// Three pages for page tables.
const TABLES: u64 = 0x9000;

/// How many bytes at the start of the snippets' data pages are zero.
const ZEROED_BYTES: usize = 256;
/// The size of the record in which a hart stores the result of one snippet.
const RECORD_BYTES: u64 = 88;
/// The most snippets in one image, so that the size of a hart's records fits an `addi` immediate.
pub const MAX_SNIPPETS: usize = 20;
/// The instructions that `firmware/probe.s` runs for each snippet.
const SNIPPET_OVERHEAD: u64 = 60;

/// The settings of the code around each snippet (`firmware/probe.s`): what it may use to bring a
/// hart back to a known state, beyond what the profile says.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// The mode field of `mtvec`.
    pub vector_mode: u64,
    /// Assembly that a hart must run before it can take a trap.
    pub allow_traps: &'static str,
    /// Whether `mtval` can be read without a trap.
    pub reads_mtval: bool,
    /// Whether `mtval` can be written without a trap.
    pub writes_mtval: bool,
    /// The CSRs that are zeroed before each snippet.
    pub cleared_csrs: Vec<Csr>,
    /// The bits of `mip` for the interrupts that the CLINT is known to raise and clear.
    pub lines: u64,
}

/// An image, and where its snippets' records are.
pub struct LinkedSnippets {
    /// The memory contents to upload, and the ranges to read back.
    pub image: Image,
    ram_base: u64,
    /// The size of all the records of one hart.
    hart_record_bytes: u64,
    /// For each snippet, the address of its instruction under test.
    tested_pcs: Vec<u64>,
}

impl Frame {
    /// Builds an image in which the first `harts` harts each run all `snippets`. Other harts exit
    /// at once.
    pub fn link(
        &self,
        profile: &Profile,
        snippets: &[Snippet],
        harts: usize,
    ) -> Result<LinkedSnippets, AsmError> {
        let ram_base = profile.memory.ram_base;
        let hart_record_bytes = (RECORD_BYTES * (snippets.len() as u64 + 1)).next_multiple_of(64);
        let symbols = self
            .symbols(profile)
            .with_value("ACTIVE_HARTS", harts as u64)
            .with_value("HART_RECORD_BYTES", hart_record_bytes);
        let source = self.source(snippets);
        let code = assemble(&source, ram_base + CODE, profile.xlen(), &symbols)?;
        assert!(code.bytes.len() as u64 <= RECORDS - CODE, "snippets fit");
        let start = Symbols::default().with_value("start", code.labels["start"]);
        let entry = ram_base + layout::ENTRY_OFFSET;
        // The zeros after the jump are the header words that a target may fill in.
        let jump = assemble("j start; .zero 28", entry, profile.xlen(), &start)?;

        let segment = |address, mut bytes: Vec<u8>| {
            bytes.resize(bytes.len().next_multiple_of(8), 0);
            Segment { address, bytes }
        };
        let records = vec![0; harts * hart_record_bytes as usize];
        let records = segment(ram_base + RECORDS, records);
        let label = |name: String| code.labels.get(&name).copied().unwrap_or(0);
        let tested_pcs = (0..snippets.len()).map(|n| label(format!("subject{n}")));
        let loops: u64 = snippets
            .iter()
            .map(|s| s.loop_length + SNIPPET_OVERHEAD)
            .sum();
        Ok(LinkedSnippets {
            tested_pcs: tested_pcs.collect(),
            image: Image {
                results: vec![records.range()],
                length: code.bytes.len() as u64 / 4 + loops,
                segments: vec![
                    segment(entry, jump.bytes),
                    segment(ram_base + CODE, code.bytes),
                    records,
                    segment(ram_base + DATA, vec![0; ZEROED_BYTES]),
                ],
                csrs: Vec::new(),
                checkpoints: Vec::new(),
            },
            ram_base,
            hart_record_bytes,
        })
    }

    /// The whole assembly text: `firmware/probe.s`, followed by `snippets`.
    fn source(&self, snippets: &[Snippet]) -> String {
        let clear = |csr| format!("csrw {csr}, zero\n");
        let clears: String = self.cleared_csrs.iter().map(clear).collect();
        let mut source = SOURCE
            .replace("CLEAR_CSRS", &clears)
            .replace("ALLOW_TRAPS", self.allow_traps);
        for (n, snippet) in snippets.iter().enumerate() {
            let code = snippet.code.replace('@', &format!("subject{n}: "));
            let next = n + 1;
            let _ = writeln!(
                source,
                "snippet{n}: la s10, snippet{next}\n{code}\nli s7, 1\nj record"
            );
        }
        source + &format!("snippet{}: j finish", snippets.len())
    }

    /// The addresses, bit masks and flags that `firmware/probe.s` and the snippets use by name.
    fn symbols(&self, profile: &Profile) -> Symbols {
        let memory = &profile.memory;
        let ram = memory.ram_base;
        let values = [
            ("RAM", ram),
            ("RECORDS", ram + RECORDS),
            ("DATA", ram + DATA),
            ("SHARED_DATA", memory.sync_address(ram + DATA)),
            ("TABLES", ram + TABLES),
            ("HOLE", memory.hole.unwrap_or(0)),
            ("EXIT", ram + layout::EXIT_OFFSET),
            ("EXIT_FINISHED", layout::EXIT_FINISHED),
            ("MSIP", memory.msip(0)),
            ("MSIP_STRIDE", memory.msip(1) - memory.msip(0)),
            ("MTIMECMP", memory.mtimecmp(0)),
            ("MTIMECMP_STRIDE", memory.mtimecmp(1) - memory.mtimecmp(0)),
            ("MTIME", memory.mtime(0)),
            ("MSIP_BIT", Interrupt::MachineSoftware.bit()),
            ("MTIP_BIT", Interrupt::MachineTimer.bit()),
            ("MPP", status::MPP),
            ("FS", status::FS),
            ("MPRV", status::MPRV),
            ("SUM", status::SUM),
            ("TVM", status::TVM),
            ("TW", status::TW),
            ("TSR", status::TSR),
            ("HAS_TRAPS", profile.has_traps().into()),
            ("HAS_PMP", (profile.pmp.regions > 0).into()),
            ("HAS_PAGING", (profile.paging != Paging::None).into()),
            ("VECTOR_MODE", self.vector_mode),
            ("READS_MTVAL", self.reads_mtval.into()),
            ("WRITES_MTVAL", self.writes_mtval.into()),
            ("LOWERS_LINES", self.lines),
        ];
        let define = |symbols: Symbols, (name, value)| symbols.with_value(name, value);
        values.into_iter().fold(Symbols::default(), define)
    }
}

impl LinkedSnippets {
    /// What `hart` recorded of the snippet with this index.
    pub fn answer(&self, seen: &Observation, hart: usize, index: usize) -> Answer {
        let records = self.ram_base + RECORDS + hart as u64 * self.hart_record_bytes;
        let record = records + (index as u64 + 1) * RECORD_BYTES;
        let slots = std::array::from_fn(|n| seen.read(record + 8 * n as u64, 8).unwrap_or(0));
        let [a1, a2, a3, a4, cause, epc, tval, status, link, completed, 1] = slots else {
            return Answer::default();
        };
        Answer {
            ending: match completed {
                0 => SnippetEnding::Trapped,
                _ => SnippetEnding::Completed,
            },
            a1,
            a2,
            a3,
            a4,
            trap: (link != 0).then(|| Trap {
                cause,
                epc,
                tval,
                status,
                entry: link.wrapping_sub(self.ram_base + CODE + 4) / 4,
            }),
            tested_pc: self.tested_pcs[index],
        }
    }
}
