//! Litmus tests in the format of herd7 (Alglave, Maranget and others).

mod export;

pub use export::export;
