//! rvwmo
