//! The kinds of random code that concern one hart alone. Each file lists its own in `KINDS`.

use super::kind::Kind;

macro_rules! kinds {
    ($($file:ident,)*) => {
        $(pub mod $file;)*

        pub fn all() -> impl Iterator<Item = Kind> {
            [$($file::KINDS),*].into_iter().flatten().copied()
        }
    };
}

// The order is part of what a seed means: changing it changes every program.
kinds! {
    arithmetic,
    float,
    compressed,
    memory,
    branch,
    loops,
    csr_access,
    exception,
    privilege,
    pmp,
    paging,
    patch,
    interrupt,
    fence,
    cache_block,
    supervisor_timer,
    svinval,
    wrs,
}
