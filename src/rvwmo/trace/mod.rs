//! Memory traces in the text format of Axe (Naylor, Moore and Mujumdar).

mod cursor;
mod error;
mod reader;

#[cfg(test)]
pub(super) use error::TraceError;
pub use reader::{Trace, TraceReader};
