//! A hart's test of two of its pages: the accesses that it repeats, and the page-table changes
//! between them.

use super::{
    change::{Change, Permissions},
    fence::{self, Fence, PreparedFences},
    probe::{AccessMode, Probe},
    spaces::{self, Spaces},
    target::{self, Target},
};
use crate::{
    emit::{
        Emitter, fragment, operand,
        paging_scheme::Scheme,
        ram_map::PAGE,
        remap_frames::{DATA_BYTES, ROUTINE_BYTES},
        remap_tables::OwnedIndices,
        translation,
    },
    generate::rates,
    isa::{Extension, Inst, Mode, Op, Reg, RegFile, Xlen, pte},
    iss::Access,
    profile::{Feature, Misaligned},
    program::{
        EntryChange,
        coverage::{Area, op_id},
    },
};

/// The pages and accesses of one remapping test, drawn before any code is written.
pub struct Plan {
    /// The page-table entries that the hart may change.
    pub owned: OwnedIndices,
    /// The two pages whose mappings change.
    pub targets: [Target; 2],
    /// The privilege settings under which the accesses are usually made.
    pub access_mode: AccessMode,
    /// The accesses, each with its instruction and its virtual address.
    pub accesses: Vec<(Op, u64)>,
}

impl Plan {
    /// Draws two pages of the selected hart, and up to three accesses to them.
    pub fn draw(e: &mut Emitter) -> Self {
        let is_global = e.rng().chance(0.25);
        let owned = target::tables(e).owned_by(e.hart_id())[usize::from(is_global)].clone();
        let lower = e.rng().pick(&[Mode::Supervisor, Mode::User]);
        let access_mode = match e.rng().below(10) {
            0 => AccessMode::In(Mode::User),
            1 => AccessMode::Mprv(lower),
            _ => AccessMode::In(Mode::Supervisor),
        };
        let spanning = e.rng().chance(0.15).then(|| spanning_op(e)).flatten();
        let spanning = spanning.and_then(|op| Some((op, Target::draw_neighbours(e, &owned)?)));
        let (targets, accesses) = match spanning {
            Some((op, targets)) => {
                let before = match op {
                    Op::Jalr => 2,
                    _ => 1 + e.rng().multiple_below(1, op.size() as u64 - 1),
                };
                (targets, vec![(op, targets[1].page - before)])
            }
            None => {
                let targets = Target::draw_pair(e, &owned);
                let pages = [0, e.rng().below(2), 1].map(|index| targets[index].page);
                let count = e.rng().pick(&[1, 2, 2, 3]);
                let accesses = pages[..count].iter().map(|&page| draw_access(e, page));
                (targets, accesses.collect())
            }
        };
        Self {
            owned,
            targets,
            access_mode,
            accesses,
        }
    }
}

/// Draws a fetch (`Jalr`) or a load that can lie across two pages on this core. `None` if neither
/// can.
fn spanning_op(e: &mut Emitter) -> Option<Op> {
    let profile = e.profile();
    let may_fetch = profile.isa.has(Extension::C)
        && profile.avoided_page_tail() == 0
        && profile.weight(Feature::InstructionsAcrossPages) > 0.0;
    let may_load =
        profile.choices.misaligned == Misaligned::Work && profile.weight(Feature::Misaligned) > 0.0;
    let ops = [(may_fetch, Op::Jalr), (may_load, Op::load_xlen(e.xlen()))];
    e.rng()
        .weighted(&ops.map(|(is_possible, op)| (f64::from(u8::from(is_possible)), op)))
}

/// Draws a fetch (`Jalr`), load, store or atomic in `page`, and gives it with its virtual address.
fn draw_access(e: &mut Emitter, page: u64) -> (Op, u64) {
    let (frames, size) = (target::frames(e), e.xlen().bytes());
    let atomics = e.supported().amos.iter();
    let atomics = atomics.chain(e.supported().lr_sc_pairs.iter().map(|(lr, _)| lr));
    let atomics: Vec<_> = atomics.filter(|op| op.size() == size).copied().collect();
    let op = match e.rng().below(10) {
        0..=3 => {
            let routine = e.rng().multiple_below(ROUTINE_BYTES, 2 * ROUTINE_BYTES);
            return (Op::Jalr, page + frames.routines() + routine);
        }
        4 if !atomics.is_empty() => e.rng().pick(&atomics),
        5 | 6 => Op::store_xlen(e.xlen()),
        _ => Op::load_xlen(e.xlen()),
    };
    let offset = frames.data(e.hart_id()) + e.rng().multiple_below(size as u64, DATA_BYTES);
    (op, page + offset)
}

/// The state of a hart's test that changes the mappings of two pages and accesses them in between.
pub struct Remapping {
    /// The pages under test, and the accesses to repeat.
    plan: Plan,
    /// The planned accesses, with their base registers loaded.
    probes: Vec<Probe>,
    /// What the leaf page-table entries must allow for the planned accesses to succeed.
    permissions: Permissions,
    /// The address space in `satp`, and the one that the hart can switch to.
    spaces: Spaces,
    /// The last change to an entry, which a report names if an access goes wrong.
    latest_change: Option<EntryChange>,
}

impl Remapping {
    /// Turns paging on, and claims the selected hart's registers until [`Self::end`].
    pub fn begin(e: &mut Emitter, plan: Plan) -> Self {
        let spaces = Spaces::begin(e);
        for reg in e.reserved().firmware {
            operand::claim_register(e, RegFile::Int, reg);
        }
        let probes: Vec<_> = (plan.accesses.iter())
            .map(|&(op, address)| Probe {
                op,
                pointer: operand::claim_pointer(e, address),
                offset: 0,
            })
            .collect();
        let needed = probes.iter().fold(0, |bits, probe| match probe.access() {
            Access::Fetch => bits | pte::X,
            Access::Load => bits | pte::R,
            Access::Store => bits | pte::W,
        });
        let is_user = plan.access_mode.mode() == Mode::User;
        let permissions = Permissions {
            needed,
            user: (is_user || needed & pte::X != 0).then_some(is_user),
            is_global: plan.owned.is_global(),
        };
        Self {
            plan,
            probes,
            permissions,
            spaces,
            latest_change: None,
        }
    }

    /// Switches back to the hart's usual address space, and frees the test's registers.
    pub fn end(self, e: &mut Emitter) {
        self.spaces.end(e);
        let pointers = self.probes.iter().map(|probe| probe.pointer);
        for reg in pointers.chain(e.reserved().firmware) {
            e.registers_mut().release(RegFile::Int, reg);
        }
    }

    /// The pages under test, and the accesses to repeat.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The planned accesses, with their base registers loaded.
    pub fn probes(&self) -> &[Probe] {
        &self.probes
    }

    /// The address space in `satp`, and the one that the hart can switch to.
    pub fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    /// The physical address of the root page table that is now in `satp`.
    pub fn root(&self) -> u64 {
        self.spaces.current().root
    }

    /// Writes `satp` to switch to the hart's other address space.
    pub fn switch_space(&mut self, e: &mut Emitter) {
        self.spaces.switch(e);
    }

    /// Emits each planned access, now and then from another mode or with `MPRV` or `SUM` changed.
    pub fn access_all(&self, e: &mut Emitter) {
        for &probe in &self.probes {
            fragment::optional_part(e, Feature::PageTableUpdates, |e| {
                let lower = e.rng().pick(&[Mode::Supervisor, Mode::User]);
                let access_mode = match e.rng().below(40) {
                    0 => AccessMode::In(lower),
                    1 => AccessMode::Mprv(lower),
                    2 | 3 => AccessMode::WithoutSum,
                    _ => self.plan.access_mode,
                };
                self.access(e, probe, access_mode);
            });
        }
    }

    /// Emits one planned access under `access_mode`, unless the hart is nearly out of room for
    /// code.
    pub fn access(&self, e: &mut Emitter, probe: Probe, access_mode: AccessMode) {
        if e.is_nearly_full() {
            return;
        }
        probe.write(e, access_mode, self.root(), self.latest_change.as_ref());
        if let Some(change) = &self.latest_change {
            let kind = |value: u64| (value & pte::FLAGS & !pte::RSW) as u32;
            let (old, new) = (kind(change.old.value), kind(change.new));
            let key = [op_id(probe.op), change.old.level as u32, old ^ new];
            e.cover(Area::InstructionPairs, &key);
        }
    }

    /// Repeats a planned load or store at a non-canonical address, which differs only above the
    /// translated bits. That must fault, whatever a TLB holds.
    pub fn access_non_canonical(&self, e: &mut Emitter) {
        let probe = e.rng().pick(&self.probes);
        let lowest = Scheme::of(e.profile()).address_bits() as i32;
        let is_wanted = e.profile().weight(Feature::NoncanonicalAddresses) > 0.0;
        if is_wanted && e.xlen() == Xlen::Rv64 && probe.access() != Access::Fetch {
            let address = probe.address(e) ^ 1 << e.rng().within(lowest..=63);
            let pointer = operand::claim_pointer(e, address);
            self.access(e, Probe { pointer, ..probe }, self.plan.access_mode);
            e.registers_mut().release(RegFile::Int, pointer);
        }
    }

    /// Changes entries until the planned accesses can reach both pages.
    pub fn repair(&mut self, e: &mut Emitter) {
        let (mut fences, mut latest) = (Vec::new(), None);
        for target in self.plan.targets {
            while let Some(change) = Change::repair(e, self.root(), target, self.permissions) {
                fences.extend(self.fences_for(e, change));
                latest = Some(change.write(e));
            }
        }
        if let Some(change) = latest {
            self.fence(e, fences, change);
        }
    }

    /// Draws a change to an entry on the walk from `root` to one of the two pages.
    pub fn draw_change(&self, e: &mut Emitter, root: u64) -> Change {
        let [first, second] = self.plan.targets;
        let is_used = |&(_, address): &(Op, u64)| address.abs_diff(second.page) < PAGE;
        let target = match e.rng().chance(0.4) && self.plan.accesses.iter().any(is_used) {
            true => second,
            false => first,
        };
        Change::draw(e, root, target, self.permissions)
    }

    /// The `sfence.vma`s that `change` needs. Call this before the entry is written.
    pub fn fences_for(&self, e: &mut Emitter, change: Change) -> Vec<Fence> {
        fence::needed(e, &self.plan.owned, &self.spaces, change)
    }

    /// Runs the fences for a change that has been written.
    pub fn fence(&mut self, e: &mut Emitter, fences: Vec<Fence>, mut change: EntryChange) {
        spaces::allow_fences(e);
        change.fences = PreparedFences::new(e, fences).emit(e);
        self.latest_change = Some(change);
    }

    /// Writes an entry, directly followed by the fences that it needs and the `earlier` ones still
    /// owed.
    pub fn apply(&mut self, e: &mut Emitter, change: Change, mut earlier: Vec<Fence>) {
        spaces::allow_fences(e);
        earlier.extend(self.fences_for(e, change));
        let fences = PreparedFences::new(e, earlier);
        let mut change = change.write(e);
        change.fences = fences.emit(e);
        self.latest_change = Some(change);
    }

    /// Whether the selected hart can now load the common word (which is equal in both frames)
    /// through the page of `change` without setting an A bit, and the new entry points to no table
    /// that changes. If this holds both before and after the change, the load needs no fence in
    /// between.
    pub fn reads_common_word(&self, e: &Emitter, change: Change) -> bool {
        let (frames, size) = (target::frames(e), e.xlen().bytes());
        let address = change.page + frames.common_word();
        let is_common = |at| frames.both().contains(&(at - frames.common_word()));
        let walk = translation::walk(e, self.root(), address);
        let leads_to_changing = target::tables(e).roots().contains(&change.new.target());
        e.iss().mode != Mode::Machine
            && !(change.new.is_pointer() && leads_to_changing)
            && walk.last().is_some_and(|leaf| leaf.value & pte::A != 0)
            && translation::physical(e, address, size, Access::Load).is_ok_and(is_common)
    }

    /// Loads the word that is equal in both frames `count` times, with `sfence.vma` between some
    /// loads so that the hart walks the tables again.
    pub fn load_common_word(&self, e: &mut Emitter, change: Change, count: usize) {
        let address = change.page + target::frames(e).common_word();
        let probe = Probe {
            op: Op::load_xlen(e.xlen()),
            pointer: operand::claim_pointer(e, address),
            offset: 0,
        };
        for number in 0..count {
            let rs1 = e.rng().pick(&[Reg::ZERO, probe.pointer]);
            if rates::chance(e, Feature::Fences, 0.6) && number > 0 && spaces::may_fence(e) {
                e.emit(Inst::r(Op::SfenceVma, Reg::ZERO, rs1, Reg::ZERO));
            }
            probe.write(e, AccessMode::In(e.iss().mode), self.root(), None);
        }
        e.registers_mut().release(RegFile::Int, probe.pointer);
    }
}
