//! Works out the next fetch and memory access of a hart of the fault-free model, without running
//! it.

use crate::{
    isa::{self, Class, Csr, Inst, Mode, Xlen, status},
    iss::{Hart, Memory, Walk},
    program::TableEntry,
};

/// The size of a page, in bytes.
pub const PAGE: u64 = 4096;

/// The physical address, the bits and the meaning of the instruction at the hart's pc. `None` if
/// its fetch faults.
pub fn fetch(hart: &Hart, memory: &Memory) -> Option<(u64, u32, Option<Inst>)> {
    let (bits, location) = hart.fetch(memory).ok()?;
    Some((location.address, bits, isa::decode(bits, hart.xlen())))
}

/// The virtual address that `inst` accesses, if it accesses memory.
pub fn data_address(hart: &Hart, inst: Inst) -> Option<u64> {
    let accesses = inst.op.size() > 0 || matches!(inst.op.class(), Class::Block | Class::Prefetch);
    accesses.then(|| hart.address(hart.x[inst.rs1.index()], inst.imm))
}

/// The mode whose translation and protection apply to loads and stores.
pub fn data_mode(hart: &Hart) -> Mode {
    let mstatus = hart.csr(Csr::MSTATUS);
    let previous = Mode::from_bits((mstatus & status::MPP) >> status::MPP_SHIFT);
    previous
        .filter(|_| mstatus & status::MPRV != 0)
        .unwrap_or(hart.mode)
}

/// The page-table entries that an access in `mode` reads, and the physical address that they give.
pub fn translate(
    hart: &Hart,
    memory: &Memory,
    address: u64,
    mode: Mode,
) -> (Vec<TableEntry>, Option<u64>) {
    let (index_bits, root_bits, scheme_shift) = match hart.xlen() {
        Xlen::Rv32 => (10, 22, 31),
        Xlen::Rv64 => (9, 44, 60),
    };
    if mode == Mode::Machine || !hart.has_csr(Csr::SATP) || hart.csr(Csr::SATP) >> scheme_shift == 0
    {
        return (Vec::new(), Some(address));
    }
    let mut table = (hart.csr(Csr::SATP) & ((1 << root_bits) - 1)) * PAGE;
    let mut entries = Vec::new();
    let walk = hart.walk_with(memory, address, |shift, value| {
        let index = address >> shift & ((1 << index_bits) - 1);
        let entry = TableEntry {
            level: ((shift - PAGE.ilog2()) / index_bits) as usize,
            address: table + index * hart.xlen().bytes() as u64,
            value,
        };
        table = entry.target();
        entries.push(entry);
        value
    });
    match walk {
        Walk::Leaf { page, .. } => (entries, Some(page | (address % PAGE))),
        _ => (entries, None),
    }
}
