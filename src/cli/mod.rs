//! The command line. Each subcommand's file parses its arguments, calls a lower layer and prints.

mod account;
mod bench;
mod bench_bugs;
mod bench_mutants;
mod check;
mod command;
mod cpu_args;
mod doctor;
mod each_finding;
mod failure;
mod finding_args;
mod fuzz;
mod generate;
mod init;
mod litmus;
mod output;
mod program_args;
mod reduce;
mod replay;
mod report;
mod run;
mod runtime;
mod signals;
mod slurm;
mod soc;
mod target_args;
#[cfg(test)]
mod tests;
mod values;
mod verbosity;

pub use command::main;
