//! What happens to a finding once it is found.

pub mod reduce;
