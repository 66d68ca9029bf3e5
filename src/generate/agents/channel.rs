//! How a hart finds a channel (set of registers) of the test device, whose address the target
//! supplies at run time.

use crate::{
    emit::{Emitter, constant, fragment, operand, trap, unsimulated::Label},
    generate::{kinds::privilege, workload::writer::Writer},
    isa::{Inst, Op, Reg, RegFile, pte},
    program::{Activity, device::CHANNEL_BYTES, layout},
    random::Rng,
};

/// The first device channel that harts share. Each lower channel belongs to the hart with its
/// number.
pub const FIRST_SHARED: u64 = layout::MAX_HARTS as u64;

/// The address at which the selected hart accesses the test device's page.
#[derive(Clone, Copy)]
pub enum Route {
    /// At its physical address, with no translation.
    Physical,
    /// At this virtual address.
    Mapped(u64),
}

impl Route {
    /// Gives the address at which the selected hart can access the device. If the hart's accesses
    /// are translated, this first emits code that maps the device's page. The hart's mode is
    /// unchanged.
    pub fn open(e: &mut Emitter) -> Self {
        let own_rng = Rng::new(&[e.rng().bits()]);
        if !privilege::is_translated(e) {
            return Self::Physical;
        }
        // Map the page with a separate random stream, so that the caller's later random choices are
        // the same whether or not the page had to be mapped.
        let (mode, outer_rng) = (e.iss().mode, std::mem::replace(e.rng(), own_rng));
        let page = privilege::page_tables(e).device_page();
        fragment::bookkeeping(e, |e| {
            trap::enter_machine_mode(e);
            map_device(e, page);
            privilege::enter_mode(e, mode);
        });
        *e.rng() = outer_rng;
        Self::Mapped(page)
    }

    /// The address of `channel`. For `Physical` it is only an offset, to which the code adds the
    /// page's address at run time.
    pub fn base(self, channel: u64) -> u64 {
        match self {
            Self::Physical => channel * CHANNEL_BYTES,
            Self::Mapped(page) => page + channel * CHANNEL_BYTES,
        }
    }
}

/// Maps the device at the virtual `page`. All harts write the same entry, so their stores may race.
fn map_device(e: &mut Emitter, page: u64) {
    /// The flags of the page-table entry that maps the device.
    const FLAGS: u64 = pte::V | pte::R | pte::W | pte::U | pte::A | pte::D;
    let (entry, link) = (operand::destination(e, RegFile::Int), e.reserved().link);
    constant::load_address(e, link, e.map().base + layout::DEVICE_OFFSET);
    e.emit_racing(Inst::i(Op::load_xlen(e.xlen()), entry, link, 0));
    e.emit(Inst::i(Op::Srli, entry, entry, 12 - pte::PPN_SHIFT as i32));
    e.emit(Inst::i(Op::Ori, entry, entry, FLAGS as i32));
    constant::load_address(e, link, privilege::page_tables(e).entry_address(page));
    e.emit(Inst::s(Op::store_xlen(e.xlen()), link, entry, 0));
    e.emit(Inst::new(Op::SfenceVma));
}

/// Loads into `page` the address of the device or DMA master, which RAM holds at `pointer_offset`.
/// If it is zero, the target lacks that hardware, and the code jumps to the returned label.
pub fn skip_if_absent(w: &mut Writer, pointer_offset: u64, page: Reg) -> Label {
    let (place, end) = (
        w.constant(w.supported().map.base + pointer_offset),
        w.label(),
    );
    w.scope(|w| {
        w.set_activity(Activity::FindDevice);
        w.immediate(Op::load_xlen(w.xlen()), page, place, 0);
        w.branch(Op::Beq, page, Reg::ZERO, end);
    });
    end
}

/// Gives a register that points at `channel` of the device or DMA master, whose address RAM holds
/// at `pointer_offset`, and the label to which the code jumps if the target lacks that hardware.
pub fn point_at(w: &mut Writer, route: Route, pointer_offset: u64, channel: u64) -> (Reg, Label) {
    let base = w.variable(route.base(channel));
    w.scope(|w| {
        let page = w.temporary();
        let end = skip_if_absent(w, pointer_offset, page);
        if let Route::Physical = route {
            w.binary(Op::Add, base, base, page);
        }
        (base, end)
    })
}
