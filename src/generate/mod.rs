//! Random programs. A seed and an index give the same program on every machine.
//!
//! `generator` writes a program section by section. `race/` has the accesses to shared memory, and
//! `kinds/` all code that concerns one hart alone.

mod agents;
mod attempt;
mod cas_operands;
mod constants;
mod envcfg;
#[cfg(test)]
mod extension_tests;
mod focus;
mod footprint;
mod generator;
mod harts;
mod interrupt_phase;
mod interrupts_anywhere;
mod kind;
mod kinds;
mod locks;
mod private_code;
#[cfg(test)]
mod profile_tests;
mod race;
mod rates;
mod remap;
mod reset_state;
mod section;
mod setup;
mod shootdown;
#[cfg(test)]
mod tests;
mod values;
mod workload;
#[cfg(test)]
mod workload_tests;

pub use generator::{Generator, timing_seed};
