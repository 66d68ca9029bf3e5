//! ELF export.
