//! The header lines that make herd7 read an exported test correctly, or that say why it cannot.

use super::memory::Memory;
use crate::litmus::header;
use crate::profile::MemoryModel;
use crate::rvwmo::{Access, AccessKind, Event, Execution};

/// The header lines that make herd7 read the exported test correctly, or that say why it cannot.
pub fn header_lines(execution: &Execution, memory: &Memory, model: MemoryModel) -> Vec<String> {
    let any = |holds: &dyn Fn(&Access) -> bool| execution.accesses().any(|(_, it)| holds(it));
    let (mut lines, mut comments) = (Vec::new(), Vec::new());
    if any(&|access| u64::from(access.size) != memory.variable(access.address).size) {
        // Without `splittedrmw`, herd7 finds no execution at all that has an AMO.
        let has_amo = any(&|access| access.kind == AccessKind::Amo);
        let more = if has_amo { ",splittedrmw" } else { "" };
        lines.push(format!("Variant=mixed{more}"));
        lines.push(header::WHOLE_ACCESSES.to_string());
        comments.push(
            "herd7 cannot confirm every such test, and may answer Sometimes: where sizes are mixed, it\n   \
             lets an aligned access tear. The ISA manual forbids that, and so does the Accesses line.",
        );
    }
    if any(&|it| it.rcsc && !it.kind.is_atomic() && (it.acquire || it.release)) {
        lines.push(header::ZALASR.to_string());
        comments.push(
            "herd7 lacks Zalasr, and may answer Sometimes: it takes the annotations of loads and stores\n   \
             as RCpc.",
        );
    }
    if any(&|access| access.kind == AccessKind::Amo && access.size < 4) {
        comments.push("herd7 cannot read this test: it lacks the narrow AMOs of Zabha.");
    }
    if any(&|it| match it.kind {
        AccessKind::Load => it.release && !it.acquire,
        AccessKind::Store => it.acquire && !it.release,
        _ => false,
    }) {
        comments.push(
            "herd7 cannot read this test: it has no load with rl alone, nor store with aq alone.",
        );
    }
    if execution
        .harts
        .iter()
        .any(|events| has_mismatched_lr_sc(events))
    {
        comments.push(
            "Never in herd7 proves nothing here: it fails every SC whose address or size is not its LR's.\n   \
             Check it with hartfuzz litmus --reservation all.",
        );
    }
    comments.extend(match model {
        MemoryModel::Rvwmo => None,
        MemoryModel::Tso => Some(
            "Check it under TSO: RVWMO may allow it. herd7 takes -model riscv-tso.cat, and hartfuzz\n   \
             litmus takes --model tso.",
        ),
        MemoryModel::Sc => Some(
            "Check it under SC: RVWMO may allow it. herd7 takes -model sc.cat, and hartfuzz litmus\n   \
             takes --model sc.",
        ),
    });
    lines.extend(comments.iter().map(|text| format!("(* {text} *)")));
    lines
}

/// Whether some SC writes other bytes than its LR read.
fn has_mismatched_lr_sc(events: &[Event]) -> bool {
    let mut reserved = None;
    events.iter().filter_map(Event::access).any(|access| {
        let bytes = Some((access.address, access.size));
        if access.kind == AccessKind::LoadReserved {
            reserved = bytes;
        }
        access.kind == AccessKind::StoreConditional && reserved != bytes
    })
}
