//! Writes code as fragments, the parts of a program that the reducer can leave out.

use std::sync::Arc;

use super::{csr, emitter::Emitter, operand};
use crate::{
    isa::Csr,
    profile::Feature,
    recording::{FragmentKind, StartState},
};

/// Writes a fragment with `body`. `None` if the reducer has dropped it.
pub fn write<'a, T>(
    e: &mut Emitter<'a>,
    kind: FragmentKind,
    body: impl FnOnce(&mut Emitter<'a>) -> T,
) -> Option<T> {
    let start_states = match kind.is_code() && e.recorder.is_recording() {
        true => (0..e.harts.len())
            .map(|hart| start_state(e, hart))
            .collect(),
        false => Vec::new(),
    };
    let hart = e.hart_id();
    let enclosing = e.recorder.open(kind, hart, start_states)?;
    if kind.is_code() {
        operand::provide_inputs(e);
    }
    let result = body(e);
    e.recorder.close(enclosing);
    Some(result)
}

/// Writes a fragment of test code, if the selected hart has room for it.
pub fn code<'a>(e: &mut Emitter<'a>, feature: Feature, body: impl FnOnce(&mut Emitter<'a>)) {
    write(e, FragmentKind::Code(feature), |e| {
        if !e.is_nearly_full() {
            csr::unmask_interrupts(e);
            body(e);
        }
    });
}

/// Writes a fragment nested in test code, which the reducer can drop by itself. `None` if it has.
pub fn optional_part<'a, T>(
    e: &mut Emitter<'a>,
    feature: Feature,
    body: impl FnOnce(&mut Emitter<'a>) -> T,
) -> Option<T> {
    write(e, FragmentKind::Detail(feature), body)
}

/// Runs `body`, whose instructions only keep the program predictable and do not count as test code.
pub fn bookkeeping<'a, T>(e: &mut Emitter<'a>, body: impl FnOnce(&mut Emitter<'a>) -> T) -> T {
    let before = e.recorder.is_bookkeeping();
    e.recorder.set_bookkeeping(true);
    let result = body(e);
    e.recorder.set_bookkeeping(before);
    result
}

/// Captures the mode, CSRs and private memory of hart `id` at the start of a fragment. Most
/// fragments change none of these, and so share one copy.
fn start_state(e: &mut Emitter, id: usize) -> Arc<StartState> {
    let table_entries = e.page_tables().map(|tables| tables.entries_of(id));
    let remap = e.page_tables().and_then(|tables| tables.remap());
    let changing_entries = remap.into_iter().flat_map(|tables| tables.entries_of(id));
    let ranges = e
        .map()
        .owned_by(id)
        .chain(table_entries)
        .chain(changing_entries);
    let memory = ranges
        .map(|range| e.memory.current_segment(range))
        .collect();

    let hart = &mut e.harts[id];
    let csrs: Vec<_> = match &hart.last_start {
        Some(last) => last.csrs.iter().map(|&(csr, _)| csr).collect(),
        None => hart.iss.csrs(),
    };
    // The reducer does not restore these CSRs, because writing one whole would overwrite fields
    // that the ISS does not model.
    let partly_known = [Csr::MENVCFG, Csr::MENVCFGH, Csr::SENVCFG];
    let is_restorable =
        |csr: &Csr| !csr.is_read_only() && !csr.is_counter() && !partly_known.contains(csr);
    let csrs = csrs.into_iter().filter(is_restorable);
    let state = StartState {
        mode: hart.iss.mode,
        csrs: csrs.map(|csr| (csr, hart.iss.csr(csr))).collect(),
        memory,
    };
    hart.last_start.take_if(|last| **last != state);
    hart.last_start.get_or_insert_with(|| state.into()).clone()
}
