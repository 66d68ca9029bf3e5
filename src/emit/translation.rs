//! Walks the page tables in the ISS's memory, and records walks so that a report can explain a
//! failed access.

use super::{emitter::Emitter, paging_scheme::Scheme};
use crate::{
    isa::Csr,
    iss::{Access, Exception},
    program::{EntryChange, TableEntry, Translation},
};

/// The entries that a walk from `root` reads for the virtual `address`.
pub fn walk(e: &Emitter, root: u64, address: u64) -> Vec<TableEntry> {
    let (scheme, mut table) = (Scheme::of(e.profile()), Some(root));
    let read = |level| {
        let address = scheme.entry_address(table?, address, level);
        let entry = TableEntry {
            level,
            address,
            value: e.memory.simulated().read(address, e.xlen().bytes()),
        };
        table = entry.is_pointer().then(|| entry.target());
        Some(entry)
    };
    (0..=scheme.top_level()).rev().map_while(read).collect()
}

/// The physical address that an aligned access of the selected hart would reach now.
pub fn physical(e: &Emitter, address: u64, size: usize, access: Access) -> Result<u64, Exception> {
    e.iss()
        .translate(e.memory.simulated(), address, size, access)
}

/// Calls `access`, which emits an access to the virtual `address` under the root table `root`. If
/// `access` adds a log check, records the page-table walk and the latest `change` to an entry, so
/// that a report can explain a failure of that check.
pub fn record_walk_of(
    e: &mut Emitter,
    root: u64,
    address: u64,
    change: Option<&EntryChange>,
    access: impl FnOnce(&mut Emitter),
) {
    let checks_before = e.log().checks().len();
    access(e);
    if let Some(check) = e.log().checks().get(checks_before) {
        let translation = Translation {
            pc: check.pc,
            address,
            satp: e.iss().csr(Csr::SATP),
            walk: walk(e, root, address),
            change: change.cloned(),
        };
        e.hart_mut().translations.push(translation);
    }
}
