//! litex
