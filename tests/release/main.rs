//! What release 8820027 offered must keep working. The fixtures in `tests/fixtures/release/` come
//! from that release, so a failure here is never fixed by writing them again.

#[path = "../common/mod.rs"]
mod common;

mod api;
mod exit_codes;
mod flags;
mod json;
mod programs;
mod stored;
