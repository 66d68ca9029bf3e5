//! The kinds of random code that concern one hart alone. Each file lists its own in `KINDS`.

use super::kind::Kind;

macro_rules! kinds {
    ($($file:ident: $since:literal,)*) => {
        $(pub mod $file;)*

        /// The kinds of single-hart code that revision `generator` of the generator has.
        pub fn all(generator: u32) -> impl Iterator<Item = Kind> {
            let files = [$(($file::KINDS, $since)),*].into_iter();
            let known = files.filter(move |&(_, since)| since <= generator);
            known.flat_map(|(kinds, _)| kinds).copied()
        }
    };
}

// Each module of this folder, with the first revision of the generator that has it. Keep the order:
// changing it changes the program that every seed gives.
kinds! {
    arithmetic: 1,
    float: 1,
    compressed: 1,
    memory: 1,
    branch: 1,
    loops: 1,
    csr_access: 1,
    exception: 1,
    privilege: 1,
    pmp: 1,
    paging: 1,
    patch: 1,
    interrupt: 1,
    fence: 1,
    cache_block: 2,
    supervisor_timer: 2,
    svinval: 2,
    wrs: 2,
    csr_bits: 2,
    pmp_table: 2,
    superpages: 2,
    pmp_lock: 2,
    csr_rules: 2,
    timer_register: 2,
    double_sc: 2,
    operand_loop: 2,
    forwarding: 2,
    fence_forms: 2,
}
