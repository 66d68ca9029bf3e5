//! Links and calls the handler of interrupt windows: code in which an interrupt may land before any
//! instruction. Its source is `firmware/interrupts.s` and `firmware/window.s`.

use super::{
    constant, csr,
    emitter::Emitter,
    firmware, log,
    ram_map::{INTERRUPT_FRAME_OFFSET, SAVED_LINK_OFFSET},
    signature,
};
use crate::{
    isa::{self, Csr, Inst, Interrupt, Mode, Op, Reg, RegFile, Symbols, status},
    profile::Feature,
    program::{InterruptWindow, Role, Violation, layout},
};

/// The assembly source of the handler, and of the routines that open and close a window.
const SOURCE: &str = concat!(
    include_str!("../../firmware/interrupts.s"),
    include_str!("../../firmware/window.s")
);

/// The instructions of an average run of the handler.
const HANDLER_INSTRUCTIONS: u64 = 80;
/// The estimated time of one run of the handler, in units of one simple instruction.
const HANDLER_COST: u64 = 40;

/// The bit that enables the timer, in the options word of the firmware routine `open`.
const USES_TIMER: u64 = 1;
/// The option of `open` that enables the hart's external interrupt line.
const USES_EXTERNAL: u64 = 2;
/// The option of `open` that lets another hart send IPIs to this one.
const ACCEPTS_IPIS: u64 = 4;
/// In the options word of the firmware routine `open`, the position of the mask that limits the
/// timer's random delay (`Field::Spread`).
const SPREAD_SHIFT: u64 = 3;

/// The offset in a PLIC of the first context's enable bits.
const PLIC_ENABLES: u64 = 0x2000;
/// The offset in a PLIC of the first context's priority threshold.
const PLIC_THRESHOLDS: u64 = 0x20_0000;

macro_rules! frame_fields {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// The doublewords of a hart's frame, in which the handler keeps its state.
        #[derive(Clone, Copy)]
        pub enum Field {
            $($(#[$doc])* $name,)*
        }

        const FIELDS: &[(&str, Field)] = &[$((stringify!($name), Field::$name)),*];
    };
}

frame_fields! {
    /// The handler's scratch register `a`, saved on entry.
    SavedA,
    /// The handler's scratch register `b`, saved on entry.
    SavedB,
    /// The handler's scratch register `c`, saved on entry.
    SavedC,
    /// The handler's scratch register `d`, saved on entry.
    SavedD,
    /// The address in the log at which the current window counts its interrupts and records their
    /// epcs.
    Record,
    /// The pc of a `wfi` that the handler steps over.
    WfiPc,
    /// How many more times the handler may trigger a further interrupt in the current window.
    Budget,
    /// Not zero from when the timer is set until its interrupt is cleared.
    Armed,
    /// Not zero from when the external line is requested until its interrupt is cleared.
    ExternalArmed,
    /// The interrupts that were pending together as the window closed, and are still to be taken.
    SeenPending,
    /// The address of the mailbox: a byte that is not zero from when an IPI is sent until it is
    /// cleared.
    Mailbox,
    /// The byte that marks an IPI as outstanding, in a window in which the hart sends IPIs to
    /// itself. `Mailbox` then points here.
    OwnMailbox,
    /// The mask of a random shift count, by which the handler scales up the timer's delay. A larger
    /// mask allows longer delays.
    Spread,
    /// Scratch space, which holds `mtime` while the handler computes the next timer delay.
    Now,
    /// The address of the hart's `msip`.
    Msip,
    /// The address of the hart's `mtimecmp`.
    Mtimecmp,
    /// The address of `mtime`.
    Mtime,
    /// The address of the hart's two bytes for IPIs from another hart. The first says whether it
    /// accepts such IPIs, and the second whether one is outstanding.
    Inbox,
    /// The address of the `msip` of the hart to which this one sends IPIs.
    NextMsip,
    /// The address of the `Inbox` bytes of the hart to which this one sends IPIs.
    NextInbox,
    HartId,
    /// The address of the register that controls the external interrupt lines. Zero if the current
    /// window does not use them.
    Lines,
    /// The word that the hart writes to the register at `Lines` to have its line raised.
    Request,
    /// The address of the hart's claim register in the PLIC, if there is one.
    Claim,
    /// The caller's `mie`, saved by the routine `close`.
    CallerMie,
    /// The caller's register `a`, saved by the routine `close`. `open` uses it as scratch space.
    CallerA,
    /// The caller's register `b`, saved by the routine `close`.
    CallerB,
    /// The return address of the routine `close`.
    CallerLink,
}

impl Field {
    /// The field's byte offset in a hart's frame, the memory that holds the handler's state.
    pub const fn offset(self) -> i32 {
        8 * self as i32
    }
}

/// Where a window's interrupts come from.
#[derive(Clone, Copy)]
pub struct Sources {
    /// Whether the machine timer interrupts the window.
    pub timer: bool,
    /// Whether the hart's external line is used, on a target that has one.
    pub external: bool,
    /// Whether the IPIs come from another hart's handler. If not, the hart may send its own.
    pub remote_ipis: bool,
    /// Whether the timer's delays are all short.
    pub dense: bool,
    /// How many runs of the handler set the timer again, or send an IPI.
    pub budget: u64,
}

/// The interrupts that windows use on this core, as bits of `mie`. Zero if there are no windows.
pub fn usable_interrupts(e: &Emitter) -> u64 {
    let profile = e.profile();
    let csrs = [Csr::MSTATUS, Csr::MIE, Csr::MIP, Csr::MEPC, Csr::MCAUSE];
    let is_avoided = |csr| {
        let access = |op| Inst::csr(op, Reg::RA, csr, Reg::RA);
        let accesses = [Op::Csrrw, Op::Csrrs, Op::Csrrc].map(access);
        accesses.into_iter().any(|inst| e.supported().avoids(inst))
    };
    if e.map().interrupt_handler.is_empty() || csrs.into_iter().any(is_avoided) {
        return 0;
    }
    let bit_if = |is_used: bool, interrupt: Interrupt| u64::from(is_used) * interrupt.bit();
    let has_timer = profile.choices.timer && profile.weight(Feature::Timers) > 0.0;
    let has_ipis = profile.weight(Feature::Ipis) > 0.0;
    (bit_if(has_timer, Interrupt::MachineTimer) | bit_if(has_ipis, Interrupt::MachineSoftware))
        & profile.choices.mie
}

/// Whether the profile lets interrupt windows use machine external interrupts.
fn allows_external_interrupts(e: &Emitter) -> bool {
    e.profile().weight(Feature::ExternalInterrupts) > 0.0
        && e.profile().choices.mie & Interrupt::MachineExternal.bit() != 0
}

/// How many epcs an interrupt window logs, of its latest interrupts. A reduced program logs more,
/// enough for every interrupt of a short window.
fn recorded_epcs(e: &Emitter) -> u8 {
    if e.recorder().is_reducing() { 32 } else { 4 }
}

/// Puts the handler and each hart's frame into memory, if the program has windows.
pub fn link(e: &mut Emitter) {
    if usable_interrupts(e) == 0 {
        return;
    }
    let area = &e.map().interrupt_handler;
    let assembled = isa::assemble(SOURCE, area.start, e.xlen(), &symbols(e));
    let assembled = assembled.expect("the firmware assembles");
    let end = area.start + assembled.bytes.len() as u64;
    assert!(end <= area.end, "the handler has outgrown its area");
    e.memory.preset(area.start, &assembled.bytes);
    let close = assembled.labels["close"];
    e.memory
        .add_routine(Role::InterruptHandler, area.start..close);
    e.memory.add_routine(Role::InterruptWait, close..end);
    e.memory.add_labels(assembled.labels);
    preset_frames(e);
}

/// The constants and register names that the handler's assembly source uses.
fn symbols(e: &Emitter) -> Symbols {
    let (reserved, profile, usable) = (e.reserved(), e.profile(), usable_interrupts(e));
    let (msip, mtip) = (
        Interrupt::MachineSoftware.bit(),
        Interrupt::MachineTimer.bit(),
    );
    let known = |csr| e.known_csr_bits(csr);
    let known_mpp = u64::from(profile.has_mode(Mode::User)) * (known(Csr::MSTATUS) & status::MPP);
    let enables = known(Csr::MSTATUS) & (status::MIE | status::MPIE);
    let supervisor_bits = status::SIE | status::SPIE | status::SPP;
    let checks_entry = profile.choices.vectored && known(Csr::MTVEC) & 1 == 1;
    let checks_priority =
        allows_external_interrupts(e) && profile.weight(Feature::InterruptPriority) > 0.0;
    let values = [
        ("PLANNED", e.map().machine_vector),
        ("SAVED_LINK", SAVED_LINK_OFFSET as u64),
        ("FRAME", INTERRUPT_FRAME_OFFSET as u64),
        ("RECORDED_EPCS", recorded_epcs(e).into()),
        ("USES_TIMER", USES_TIMER),
        ("USES_EXTERNAL", USES_EXTERNAL),
        ("HAS_EXTERNAL", allows_external_interrupts(e).into()),
        ("CHECKS_PRIORITY", checks_priority.into()),
        ("MEI_CAUSE", Interrupt::MachineExternal as u64),
        ("MEIP", Interrupt::MachineExternal.bit()),
        ("LINES_WORD", e.map().base + layout::LINES_OFFSET),
        ("LINES_REGISTER_OFFSET", layout::LINES_REGISTER_OFFSET),
        ("LINES_PLIC_PAGES", layout::LINES_PLIC_PAGES),
        ("LINES_PLIC_SHIFT", layout::LINES_PLIC_SHIFT),
        ("LINES_TWO_CONTEXTS", layout::LINES_TWO_CONTEXTS),
        ("PLIC_ENABLES", PLIC_ENABLES),
        ("PLIC_THRESHOLDS", PLIC_THRESHOLDS),
        ("ACCEPTS_IPIS", ACCEPTS_IPIS),
        ("SPREAD_SHIFT", SPREAD_SHIFT),
        ("MSIP", msip),
        ("MTIP", mtip),
        ("SOURCES", usable),
        ("HAS_TIMER", (usable & mtip != 0).into()),
        ("SENDS", (usable & msip != 0 && profile.harts > 1).into()),
        ("HAS_SUPERVISOR", profile.has_mode(Mode::Supervisor).into()),
        ("CHECKS_ENTRY", checks_entry.into()),
        ("STATUS_MIE", status::MIE),
        ("STATUS_MPIE", status::MPIE),
        ("STATUS_MPP", status::MPP),
        ("KNOWN_MPP", known_mpp),
        ("KNOWN_MSTATUS", known_mpp | enables),
        ("KNOWN_SSTATUS", known(Csr::SSTATUS) & supervisor_bits),
    ];
    let mut symbols = firmware::symbols(e)
        .with_register("d", reserved.log)
        .with_register("signature", reserved.signature);
    for (name, value) in values {
        symbols = symbols.with_value(name, value);
    }
    for &(name, field) in FIELDS {
        symbols = symbols.with_value(name, field.offset() as u64);
    }
    for violation in Violation::ALL {
        symbols = symbols.with_value(format!("{violation:?}"), violation as u64);
    }
    symbols
}

/// Sets the initial contents of each hart's frame (the handler's state). The harts send their IPIs
/// round a ring, so that each receives them from just one other.
fn preset_frames(e: &mut Emitter) {
    let (map, memory, harts) = (e.map(), e.profile().memory, e.profile().harts);
    let mut new_inbox = |_| {
        let inbox = e.memory.new_flag();
        e.memory.new_flag();
        e.memory.preset(inbox, &[0, 0]);
        memory.sync_address(inbox)
    };
    let inboxes: Vec<_> = (0..harts).map(&mut new_inbox).collect();
    let distance = 1 + e.layout_rng().below(harts.max(2) - 1);
    for hart in 0..harts {
        let (frame, next) = (map.interrupt_frames[hart].start, (hart + distance) % harts);
        let pointer = map.data_areas[hart].start + INTERRUPT_FRAME_OFFSET as u64;
        e.memory.preset_word(pointer, frame);
        for (field, value) in [
            (Field::HartId, hart as u64),
            (Field::Msip, memory.msip(hart)),
            (Field::Mtimecmp, memory.mtimecmp(hart)),
            (Field::Mtime, memory.mtime(hart)),
            (Field::Inbox, inboxes[hart]),
            (Field::NextMsip, memory.msip(next)),
            (Field::NextInbox, inboxes[next]),
        ] {
            e.memory.preset_word(frame + field.offset() as u64, value);
        }
    }
}

/// Whether the selected hart is inside an interrupt window.
pub fn is_open(e: &Emitter) -> bool {
    e.hart().exposure.is_open()
}

/// Emits the call that begins a stretch of code in which `sources` may interrupt the hart anywhere.
/// The hart must be in M-mode with `MIE` clear, and hold no claimed register.
pub fn open_window(e: &mut Emitter, sources: Sources) {
    let (recorded_epcs, section) = (recorded_epcs(e), e.sections().len().saturating_sub(1));
    let record = log::allocate(e, 4).address;
    for _ in 0..recorded_epcs {
        log::allocate(e, 4);
    }
    let spread: u64 = if sources.dense { 1 } else { 3 };
    let external = sources.external && allows_external_interrupts(e);
    let options = (u64::from(sources.timer) * USES_TIMER)
        | (u64::from(external) * USES_EXTERNAL)
        | (u64::from(sources.remote_ipis) * ACCEPTS_IPIS)
        | spread << SPREAD_SHIFT;
    let registers = e.reserved().firmware;
    for (reg, value) in registers.into_iter().zip([record, sources.budget, options]) {
        signature::fold(e, RegFile::Int, reg);
        constant::load_address(e, reg, value);
        e.taint_mut().skip_fold(RegFile::Int, reg);
    }
    call(e, "open");
    expect_interrupts(e, sources.budget + 1 + 2 * u64::from(external));
    let usable = usable_interrupts(e);
    let exposure = &mut e.hart_mut().exposure;
    (exposure.sources, exposure.uses_external) = (usable, external);
    exposure.windows.push(InterruptWindow {
        sections: section..=section,
        record,
        recorded_epcs,
    });
}

/// Adds `count` runs of the handler to the estimated run time and to the watchdog's limit.
pub fn expect_interrupts(e: &mut Emitter, count: u64) {
    e.add_cost(count * HANDLER_COST);
    e.hart_mut().exposure.handler_instructions += count * HANDLER_INSTRUCTIONS;
}

/// Emits the call that ends the current window. The hart must be in M-mode, and is left with `MIE`
/// clear.
pub fn close(e: &mut Emitter) {
    csr::set_field(e, Csr::MSTATUS, status::MIE, 0);
    call(e, "close");
    csr::mask_interrupts(e);
    let section = e.sections().len().saturating_sub(1);
    let exposure = &mut e.hart_mut().exposure;
    (exposure.sources, exposure.uses_external) = (0, false);
    if let Some(window) = exposure.windows.last_mut() {
        window.sections = *window.sections.start()..=section;
    }
}

/// Calls a routine that the ISS skips, and in which the hart may take a trap or return from one.
fn call(e: &mut Emitter, routine: &str) {
    let call = firmware::call_instruction(e, e.memory.label(routine));
    e.emit_unsimulated(call);
    let hart = e.hart_mut();
    hart.exposure.assume_interrupt(&mut hart.taint);
}
