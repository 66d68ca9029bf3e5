//! Traces a wrong signature to its instruction, with nothing but further runs.
//!
//! A *probe* is the program with two instructions patched in: one logs a register, and the other
//! ends the run. The code before them is unchanged, so the failure recurs on a deterministic
//! target. A binary search finds the first wrong signature (the hash of all results so far). From
//! there, probes follow wrong operands back to an instruction whose operands are right. The
//! fault-free model runs each probe too, to give the expected value.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::reference::{data_address, data_mode, fetch, translate};
use crate::{
    backend::{Snapshots, model::Model},
    finding::{Finding, SuspectBlocks},
    isa::{self, Class, Extension, Inst, Mode, Op, Reg, RegFile},
    profile::Profile,
    program::{Ending, Image, Observation, Place, Program, Role, listing},
    runner::{RunError, Runner},
};

/// The most wrong operands that are followed back.
const MAX_OPERAND_CHAIN: usize = 12;
/// The binary search gives up after this many places at which a probe gave no usable value.
const MAX_UNFIT_PLACES: usize = 64;
/// The size of the two patched-in instructions: a store of a register, and one that ends the run.
const PROBE_BYTES: u64 = 8;
/// The number of zero bytes after each block of code. The patched-in instructions may overwrite
/// them.
const GUARD_BYTES: u64 = 4;

/// An instruction of the hart's blocks, as the fault-free model ran it.
#[derive(Clone, Copy)]
struct ExecutedInstruction {
    pc: u64,
    /// The physical address of the instruction.
    address: u64,
    /// `None` if the encoding does not decode.
    inst: Option<Inst>,
    /// The physical address in the register that points to the hart's next log entry.
    log_pointer: Option<u64>,
    /// The role of the rewritten or remapped routine that this instruction calls, if it calls one.
    calls: Option<Role>,
}

/// The value of a register at a probe, on the fault-free model and on the target.
struct ProbedValue {
    /// The value on the fault-free model.
    expected: u64,
    /// `None` if the hart did not get as far as the probe.
    seen: Option<u64>,
}

impl ProbedValue {
    /// Whether the target gave the value that the fault-free model gave.
    fn is_right(&self) -> bool {
        self.seen == Some(self.expected)
    }
}

/// Runs patched copies of a program to find the first wrong instruction of one hart.
struct Tracer<'a> {
    program: &'a Program,
    profile: Profile,
    /// Runs the patched programs on the target under test.
    runner: &'a mut Runner,
    /// The fault-free model, which gives the expected values.
    model: Model,
    /// The timing seed under which the program failed.
    timing_seed: u32,
    hart: usize,
    /// The signature register and the log register.
    registers: (Reg, Reg),
    /// The instructions of the suspect blocks, in the order of execution.
    path: Vec<ExecutedInstruction>,
    /// How often each physical address occurs in `path`.
    visits: FxHashMap<u64, u32>,
}

/// Adds to the diagnosis the instruction that first went wrong among the `suspect` blocks.
pub async fn trace(
    runner: &mut Runner,
    finding: &mut Finding,
    suspect: &SuspectBlocks,
) -> Result<(), RunError> {
    tracing::info!(
        "tracing the wrong result of hart {} to its instruction",
        suspect.hart
    );
    let Some(mut tracer) = Tracer::new(runner, &finding.program, finding.timing_seed, suspect)
    else {
        return Ok(());
    };
    let Some((last_right, first_wrong)) = tracer.bisect().await? else {
        return Ok(());
    };
    let (pc, summary, details) = match first_wrong - last_right {
        1 => tracer.follow_operands(last_right).await?,
        _ => tracer.describe_stretch(last_right, first_wrong),
    };
    let diagnosis = &mut finding.diagnosis;
    diagnosis.details = format!(
        "{}\n\nFurther runs each stopped the hart early, and logged a register. {details}",
        diagnosis.details.trim_end()
    );
    if diagnosis.is_signature_mismatch {
        diagnosis.summary = format!("hart {}: {summary}", suspect.hart);
        diagnosis.places = vec![Place {
            hart: suspect.hart,
            pc,
        }];
    }
    Ok(())
}

impl<'a> Tracer<'a> {
    /// Traces the `suspect` blocks on the fault-free model. `None` if the hart's signature and log
    /// registers cannot be found.
    fn new(
        runner: &'a mut Runner,
        program: &'a Program,
        timing_seed: u32,
        suspect: &SuspectBlocks,
    ) -> Option<Self> {
        let (profile, hart) = (runner.profile().clone(), suspect.hart);
        let (mut model, plan) = (Model::new(&profile), &program.harts[hart]);
        let signature_slot = plan
            .checks
            .iter()
            .find(|check| check.signature().is_some())?
            .slot
            .address;
        let mode = |state: &_| {
            if profile.has_traps() {
                data_mode(state)
            } else {
                Mode::Machine
            }
        };
        let mut registers = None;
        model.trace(&program.image, 0, &mut |id, state, memory| {
            let store = (id == hart && registers.is_none())
                .then(|| fetch(state, memory)?.2)
                .flatten();
            if let Some(store) = store.filter(|inst| inst.op.class() == Class::Store) {
                let target = data_address(state, store)
                    .and_then(|address| translate(state, memory, address, mode(state)).1);
                registers = (target == Some(signature_slot)).then_some((store.rs2, store.rs1));
            }
        });
        let (registers, blocks) = (registers?, &plan.blocks[suspect.blocks.clone()]);
        let (mut path, mut visits) = (Vec::<ExecutedInstruction>::new(), FxHashMap::default());
        model.trace(&program.image, 0, &mut |id, state, memory| {
            let is_suspect = |address: u64| {
                blocks
                    .iter()
                    .any(|block| address.wrapping_sub(block.address) < block.bytes.into())
            };
            // Skip a repeated pc: after an interrupt, the hart returns to the instruction just
            // recorded.
            let is_new = id == hart && path.last().is_none_or(|last| last.pc != state.pc);
            if let Some((address, _, inst)) = is_new
                .then(|| fetch(state, memory))
                .flatten()
                .filter(|&(address, ..)| is_suspect(address))
            {
                let log_pointer =
                    translate(state, memory, state.x[registers.1.index()], mode(state)).1;
                path.push(ExecutedInstruction {
                    pc: state.pc,
                    address,
                    inst,
                    log_pointer,
                    calls: None,
                });
                *visits.entry(address).or_default() += 1;
            } else if let Some(last) = path.last_mut().filter(|last| {
                id == hart && last.inst.is_some_and(|inst| inst.op.class() == Class::Jump)
            }) {
                let role =
                    fetch(state, memory).and_then(|(address, ..)| program.routine_at(address));
                last.calls = last
                    .calls
                    .or(role.filter(|role| matches!(role, Role::Patch | Role::Remapped)));
            }
        });
        Some(Self {
            program,
            profile,
            runner,
            model,
            timing_seed,
            hart,
            registers,
            path,
            visits,
        })
    }

    /// Whether every run comes to this instruction once, and its block has room for a probe.
    fn can_probe(&self, index: usize) -> bool {
        let ExecutedInstruction {
            pc,
            address,
            log_pointer,
            ..
        } = self.path[index];
        let workloads = self
            .program
            .sections
            .iter()
            .flat_map(|section| &section.workloads);
        let mut participants = workloads.flat_map(|workload| &workload.participants);
        let mut blocks = self.program.harts[self.hart].blocks.iter();
        let is_logged = |pointer: u64| {
            self.program
                .image
                .results
                .iter()
                .any(|range| range.contains(&pointer))
        };
        self.visits[&address] == 1
            && log_pointer.is_some_and(is_logged)
            && blocks.any(|block| {
                address >= block.address
                    && address + PROBE_BYTES <= block.address + u64::from(block.bytes) + GUARD_BYTES
            })
            && !participants.any(|participant| {
                participant.hart == self.hart && participant.code_at(pc).is_some()
            })
    }

    /// Reads `reg` just before the instruction at `index`. `None` if no probe works there, or if
    /// the register's legal value differs from run to run.
    async fn probe(
        &mut self,
        index: usize,
        file: RegFile,
        reg: Reg,
    ) -> Result<Option<ProbedValue>, RunError> {
        let Some((image, slot, size)) = self.patched_image(index, file, reg) else {
            return Ok(None);
        };
        let ending = Ending::StrayTrap { hart: self.hart };
        let read = |seen: &Observation| seen.read(slot, size).filter(|_| seen.ending == ending);
        let [first, second] =
            [1, 2].map(|seed| read(&self.model.run(&image, seed, Snapshots::End)));
        let Some(expected) = first.filter(|_| first == second) else {
            return Ok(None);
        };
        let seen = self
            .runner
            .run_image_unless_stopped(&image, self.timing_seed, Snapshots::End)
            .await?;
        let is_cut_short = matches!(seen.ending, Ending::StrayTrap { .. }) && seen.ending != ending;
        Ok((!is_cut_short).then(|| ProbedValue {
            expected,
            seen: read(&seen),
        }))
    }

    /// The image with a probe patched in at `index`, and the address and size of the value it logs.
    fn patched_image(&self, index: usize, file: RegFile, reg: Reg) -> Option<(Image, u64, usize)> {
        let ExecutedInstruction {
            address,
            log_pointer,
            ..
        } = *self.path.get(index).filter(|_| self.can_probe(index))?;
        let op = match file {
            RegFile::Int => Op::store_xlen(self.program.xlen),
            RegFile::Float if self.profile.isa.has(Extension::D) => Op::Fsd,
            RegFile::Float => Op::Fsw,
        };
        // The last two instructions of the trap vector end the run.
        let vector = self
            .program
            .firmware
            .iter()
            .find(|routine| routine.role == Role::MachineVector)?;
        let stop = match self.profile.has_traps() {
            true => Inst::new(Op::Ecall),
            false => Inst::jal(
                Reg::ZERO,
                (vector.range.end - 8).wrapping_sub(address + 4) as i32,
            ),
        };
        let code = [Inst::s(op, self.registers.1, reg, 0), stop]
            .map(|inst| isa::encode(inst).to_le_bytes());
        let mut image = self.program.image.clone();
        let segment = image
            .segments
            .iter_mut()
            .find(|segment| segment.slice(address, PROBE_BYTES as usize).is_some())?;
        segment.bytes[(address - segment.address) as usize..][..PROBE_BYTES as usize]
            .copy_from_slice(code.as_flattened());
        Some((image, log_pointer?, op.size()))
    }

    /// Finds two neighbouring probe places in `path`: the signature is right at the first, and
    /// wrong at the second.
    async fn bisect(&mut self) -> Result<Option<(usize, usize)>, RunError> {
        let mut places =
            Vec::from_iter((0..self.path.len()).filter(|&index| self.can_probe(index)));
        let (mut last_right, mut first_wrong, mut unfit) = (None, None, 0);
        while !places.is_empty() && unfit < MAX_UNFIT_PLACES {
            // Probe the last place first, to see whether the failure recurs at all.
            let middle = if first_wrong.is_none() {
                places.len() - 1
            } else {
                places.len() / 2
            };
            match self
                .probe(places[middle], RegFile::Int, self.registers.0)
                .await?
            {
                Some(reading) if reading.is_right() => {
                    last_right = places.drain(..=middle).next_back()
                }
                Some(_) => first_wrong = places.drain(middle..).next(),
                None => (_, unfit) = (places.remove(middle), unfit + 1),
            }
        }
        Ok(last_right.zip(first_wrong))
    }

    /// Follows wrong operands back from the instruction at `index`. Gives a pc, a summary and
    /// details.
    async fn follow_operands(
        &mut self,
        mut index: usize,
    ) -> Result<(u64, String, String), RunError> {
        let mut result = None;
        let mut operands = String::new();
        'chain: for _ in 0..MAX_OPERAND_CHAIN {
            operands.clear();
            let Some(inst) = self.path[index].inst else {
                break;
            };
            let sources = [
                (inst.op.rs1(), inst.rs1),
                (inst.op.rs2(), inst.rs2),
                (inst.op.rs3(), inst.rs3),
            ];
            for (file, reg) in sources
                .into_iter()
                .filter_map(|(file, reg)| Some((file?, reg)))
            {
                if file == RegFile::Int && reg == Reg::ZERO {
                    continue;
                }
                let name = reg.name(file);
                let Some(reading) = self.probe(index, file, reg).await? else {
                    let _ = writeln!(operands, "  {name} could not be read there");
                    continue;
                };
                if reading.is_right() {
                    let _ = writeln!(
                        operands,
                        "  {name} is {:#x}, which is right",
                        reading.expected
                    );
                    continue;
                }
                let writes = |earlier: &ExecutedInstruction| {
                    earlier.calls.is_some() && reg == self.registers.0
                        || earlier
                            .inst
                            .is_some_and(|inst| inst.op.rd() == Some(file) && inst.rd == reg)
                };
                match self.path[..index].iter().rposition(writes) {
                    Some(writer) => (index, result) = (writer, Some((name, reading))),
                    None => {
                        let _ = writeln!(
                            operands,
                            "  {name} is wrong, though no instruction of these blocks has written it"
                        );
                        continue;
                    }
                }
                continue 'chain;
            }
            break;
        }
        let ExecutedInstruction {
            pc, inst, calls, ..
        } = self.path[index];
        let at = format!(
            "{pc:#x} (`{}`)",
            listing::instruction(self.program, pc).unwrap_or_default()
        );
        let summary = match (result, inst.map(|inst| inst.op.class())) {
            _ if calls.is_some() => format!(
                "a wrong result from {}, called at {at}",
                calls.map_or("", Role::describe)
            ),
            (
                Some((
                    name,
                    ProbedValue {
                        expected,
                        seen: Some(seen),
                    },
                )),
                _,
            ) => format!("{name} is {seen:#x}, expected {expected:#x}, after {at}"),
            (None, Some(Class::Branch | Class::Jump)) => format!("the wrong way was taken at {at}"),
            _ => format!("a wrong result at {at}"),
        };
        let hint = match inst.is_some_and(|inst| inst.op.size() > 0) {
            true => "An earlier store may be what went wrong.\n",
            false => "",
        };
        let operands = if operands.is_empty() {
            operands
        } else {
            format!("Before it:\n{operands}")
        };
        let details = format!(
            "The first that is wrong: {summary}.\n{operands}{hint}\n{}",
            self.excerpt(pc..pc)
        );
        Ok((pc, summary, details))
    }

    /// Gives a pc, a summary and details for a failure in code where no probe fits, such as a loop.
    fn describe_stretch(&self, last_right: usize, first_wrong: usize) -> (u64, String, String) {
        let (first, end) = (self.path[last_right].pc, self.path[first_wrong].pc);
        let mut pcs = Vec::new();
        for executed in &self.path[last_right..first_wrong] {
            pcs.extend(Some(executed.pc).filter(|pc| !pcs.contains(pc)));
        }
        let summary = format!(
            "a wrong result in the {} instructions from {first:#x}",
            pcs.len()
        );
        let details = format!(
            "The signature is right at {first:#x} and wrong at {end:#x}. No run can stop in between, as in a loop:\n\n{}",
            listing::instructions(self.program, self.hart, &pcs)
        );
        (first, summary, details)
    }

    /// The listing around the instructions in `marked`, with those marked. Empty if no block of the
    /// hart holds them.
    fn excerpt(&self, marked: std::ops::Range<u64>) -> String {
        let block = self.program.block_at(self.hart, marked.start);
        block.map_or_else(String::new, |index| {
            listing::excerpt(
                self.program,
                self.hart,
                &self.program.harts[self.hart].blocks[index],
                marked,
            )
        })
    }
}
