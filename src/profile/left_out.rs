//! Fills in the keys that a TOML file leaves out, with values that assume nothing of the core.
//!
//! A profile stored with a finding or a campaign already holds the result, and skips this step.

use toml::Table;

use super::{
    key::UnstatedKey,
    memory_map::MemoryMap,
    schema::{Modes, Paging, Profile},
};
use crate::isa::{Extension, Interrupt, Mode, Xlen};

/// The size of a page in bytes.
const PAGE: u64 = 4096;
/// The size of the largest physical address space. A reservation may cover all of it.
const ALL_MEMORY: u64 = 1 << 56;
/// With less RAM than this, trap vectors cannot each have a page.
const RAM_FOR_ALIGNED_VECTORS: u64 = 256 << 10;
/// Extensions whose state after reset changes what a trap or an interrupt does.
const EXTENSIONS_WITH_STATE: [&str; 5] = ["smdbltrp", "smrnmi", "ssdbltrp", "sstc", "svadu"];

/// Gives a safe value to each key of `profile` that `stated` lacks, or marks it as unknown.
/// `stated` is the file's table, merged with its base's. `profile` has not been validated yet.
pub(super) fn fill_in(profile: &mut Profile, stated: &Table) {
    let left_out = |key: &str| match key.split_once('.') {
        Some((table, key)) => stated.get(table).and_then(|table| table.get(key)).is_none(),
        None => !stated.contains_key(key),
    };
    if left_out("modes") && profile.paging != Paging::None {
        profile.modes = Modes::Msu;
    }
    fill_in_trap_vector(profile, left_out);
    if left_out("choices.physical_address_bits") {
        profile.choices.physical_address_bits = address_bits_in_use(profile);
    }

    let has_supervisor = profile.has_mode(Mode::Supervisor);
    let has_blocks = [Extension::Zicbom, Extension::Zicboz]
        .iter()
        .any(|&e| profile.isa.has(e));
    let choices = &mut profile.choices;
    if has_blocks && left_out("choices.cache_block_bytes") && left_out("cache.line_bytes") {
        // Assume a block so large that programs omit `cbo.zero` and `cbo.inval`, whose results
        // depend on the real size.
        choices.cache_block_bytes = Some(PAGE);
    }
    if left_out("choices.reservation_bytes") {
        choices.reservation_bytes = ALL_MEMORY;
    }
    if left_out("choices.mie") {
        let bit_if = |wired: bool, interrupt: Interrupt| if wired { interrupt.bit() } else { 0 };
        choices.mie = bit_if(choices.software_interrupt, Interrupt::MachineSoftware)
            | bit_if(choices.timer, Interrupt::MachineTimer);
    }
    if left_out("choices.mideleg") && has_supervisor {
        // With `mideleg` unknown, either mode might take a supervisor interrupt, so enable none.
        choices.mie &= !(Interrupt::SupervisorSoftware.bit()
            | Interrupt::SupervisorTimer.bit()
            | Interrupt::SupervisorExternal.bit());
    }
    let isa = stated.get("isa").and_then(|isa| isa.as_str());
    let isa = isa.unwrap_or_default().to_ascii_lowercase();
    choices.extra_csrs |= left_out("choices.extra_csrs")
        || EXTENSIONS_WITH_STATE.iter().any(|name| isa.contains(name));

    let (has_user, has_pmp) = (profile.has_mode(Mode::User), profile.pmp.regions > 0);
    for (key, name, matters) in [
        (UnstatedKey::Modes, "modes", !has_user),
        (UnstatedKey::Paging, "paging", has_supervisor),
        (UnstatedKey::PmpRegions, "pmp.regions", has_user),
        (UnstatedKey::PmpGranularity, "pmp.granularity", has_pmp),
        (UnstatedKey::Mideleg, "choices.mideleg", has_supervisor),
    ] {
        if matters && left_out(name) {
            profile.unknown.insert(key);
        }
    }
}

/// Chooses the trap vector's mode and alignment where the profile does not state them. `left_out`
/// says whether the file lacks a key.
fn fill_in_trap_vector(profile: &mut Profile, left_out: impl Fn(&str) -> bool) {
    let has_traps = profile.has_traps();
    let choices = &mut profile.choices;
    if left_out("choices.vectored") && !choices.direct {
        choices.vectored = true;
    }
    // A profile that states `tvec_alignment` implies that the core has direct mode.
    if left_out("choices.direct") && left_out("choices.tvec_alignment") {
        if choices.vectored {
            choices.direct = false;
        } else if left_out("choices.vectored") && has_traps {
            profile.unknown.insert(UnstatedKey::Direct);
        }
    }
    if profile.memory.ram_size >= RAM_FOR_ALIGNED_VECTORS && has_traps {
        if choices.direct && left_out("choices.tvec_alignment") {
            choices.tvec_alignment = PAGE;
        }
        if choices.vectored && left_out("choices.vector_alignment") {
            choices.vector_alignment = PAGE;
        }
    }
}

/// The number of bits in the highest address of the memory map, limited to the physical address
/// widths that the ISA allows.
fn address_bits_in_use(profile: &Profile) -> u32 {
    let memory = &profile.memory;
    let further_clints = (profile.harts as u64).saturating_sub(1);
    let clints = further_clints.saturating_mul(memory.clint_stride.unwrap_or(0));
    let areas = [
        (Some(memory.ram_base), memory.ram_size),
        (memory.uncached_base, memory.ram_size),
        (memory.hole, PAGE),
        (
            Some(memory.clint_base.saturating_add(clints)),
            MemoryMap::CLINT_BYTES,
        ),
    ];
    let ends = (areas.into_iter()).filter_map(|(start, size)| Some(start?.saturating_add(size)));
    let highest = ends.max().unwrap_or(0).saturating_sub(1);
    let most = if profile.xlen() == Xlen::Rv32 { 32 } else { 56 };
    (u64::BITS - highest.leading_zeros()).clamp(16, most)
}
