//! Random profiles that state every key.

use toml::Table;

use crate::random::Rng;

/// Errata that a profile may list, though the model has none of these bugs.
const ERRATA: &[&str] = &[
    "{ csr = 'mcause', access = 'write' }",
    "{ csr = 'mscratch' }",
    "{ csr = 'mtval' }",
    "{ csr = 'mepc', access = 'write' }",
    "{ csr = 'mstatus' }",
    "{ csr = 'satp' }",
    "{ csr = 'fcsr' }",
    "{ csr = 'mideleg' }",
    "{ csr = 'mip', access = 'write' }",
    "{ instructions = ['csrrwi', 'csrrsi'] }",
    "{ instructions = ['wfi'], mode = 'm' }",
    "{ instructions = ['jalr'], misaligned = true }",
    "{ instructions = ['ecall', 'fence.i', 'sfence.vma', 'mret'] }",
    "{ instructions = ['sc'], after = ['amo', 'store'], within = 8 }",
    "{ instructions = ['load'], after = ['fence w,r'] }",
    "{ instructions = ['lr.w.aq', 'amoswap.w.rl'] }",
    "{ size = 4 }",
    "{ mode = 'u' }",
    "{ interrupted = true }",
    "{ page_tail = 255 }",
    "{ feature = 'exceptions' }",
];

/// The ISA extensions that a random profile may add, each drawn independently.
const EXTENSIONS: &str = "zicbom zicbop zicboz zicond zifencei zmmul zaamo zabha zacas zalasr zalrsc \
    zawrs zca zcb zcd zcf zba zbb zbs ztso sstc svinval zfh zcmp svadu smrnmi";

/// The profile weights that the function `weights` may set. The function `core` always sets the
/// others.
const WEIGHTS: &str = "arithmetic mul_div float compressed private_memory misaligned branches loops \
    counters exceptions empty_pmp_ranges paging shootdowns code_patching races mixed_sizes \
    doublewords amos lr_sc fences cache_blocks dependencies cycles ipis pending_interrupts \
    timing_noise interrupts_anywhere interrupt_priority external_interrupts locks footprint \
    page_table_updates remaps_of_running_code misaligned_races device_accesses dma \
    asynchronous_pending_interrupts";

/// CSRs that a random profile may declare absent.
const ABSENT_CSRS: &[&str] = &[
    "mscratch",
    "mtval",
    "misa",
    "mcounteren",
    "scounteren",
    "sscratch",
    "stval",
    "sie",
    "medeleg",
    "mideleg",
    "frm",
    "fflags",
    "menvcfg",
    "mstatush",
    "pmpcfg0",
    "pmpaddr1",
    "pmpaddr12",
    "satp",
    "sepc",
    "dcsr",
    "senvcfg",
    "stimecmp",
    "mcountinhibit",
    "minstret",
    "pmpcfg2",
    "mvendorid",
];

/// A profile whose keys are drawn independently, so some may contradict each other.
pub fn draw(rng: &mut Rng) -> Table {
    let mut text = "version = 1\n".to_owned();
    core(rng, &mut text);
    choices(rng, &mut text);
    weights(rng, &mut text);
    while rng.chance(0.5) {
        text += &format!("[[errata]]\nname = 'e'\navoid = {}\n", rng.pick(ERRATA));
    }
    text.parse().unwrap()
}

/// Adds a line that gives `key` one of the `values`, which spaces separate.
fn pick(rng: &mut Rng, text: &mut String, key: &str, values: &str) {
    let values: Vec<_> = values.split(' ').collect();
    *text += &format!("{key} = {}\n", rng.pick(&values));
}

/// Adds random keys for the ISA, the memory map, the caches, PMP and a few weights.
fn core(rng: &mut Rng, text: &mut String) {
    let is_64 = rng.chance(0.5);
    let (width, paging, bits) = if is_64 {
        (64, rng.pick(&["sv39", "sv48"]), 56)
    } else {
        (32, "sv32", 34)
    };
    let extensions = [
        "i",
        "imc",
        "ia",
        "imac_zifencei",
        "imf",
        "g",
        "gc",
        "g_zca",
        "gcb_zcb_zabha_zacas_zicbom_zicboz_sstc",
    ];
    let modes = rng.pick(&["none", "m", "m", "mu", "mu", "msu", "msu", "msu", "msu"]);
    let paging = if modes == "msu" && rng.chance(0.7) {
        paging
    } else {
        "none"
    };
    let mut isa = format!("rv{width}{}", rng.pick(&extensions));
    let share = rng.pick(&[0.0, 0.1, 0.6]);
    for name in EXTENSIONS.split(' ').filter(|_| rng.chance(share)) {
        isa.extend(["_", name]);
    }
    *text += &format!(
        "isa = '{isa}'\nmodes = '{modes}'\npaging = '{paging}'\n\
         choices.physical_address_bits = {bits}\n"
    );
    let mut far = |near: &str, far: &str| match is_64 && rng.chance(0.4) {
        true => far.to_owned(),
        false => near.to_owned(),
    };
    let ram = far(
        "0 0x1000_0000 0x403f_0000 0x8000_0000 0xffc0_0000",
        "0x7ffe_0000 0xfffe_0000 0x20_0000_0000 0x12_3456_7000 0x1234_5678_9000",
    );
    let clint = far(
        "0x30_0000 0x200_0000 0xe001_0000",
        "0x8_7654_3000 0xfed_cba9_8000",
    );
    let alias = far("0xc000_0000", "0x10_0000_0000 0x98_7654_3000");
    let hole = far(
        "'none' 0x1800_0000 0xd000_0000",
        "0x7_0000_0000 0x76_5432_1000",
    );
    if paging == "none" && rng.chance(0.3) {
        pick(rng, text, "memory.uncached_base", &alias);
        pick(rng, text, "memory.cache_shared_words", "false false true");
    }
    for (key, values) in [
        ("generator", "1 2 2 2 2 2 2 2"),
        ("harts", "1 2 2 2 3 4 7 16"),
        ("memory_model", "'rvwmo' 'rvwmo' 'tso' 'sc'"),
        ("memory.ram_base", &ram),
        (
            "memory.ram_size",
            "'64K' '68K' '128K' '256K' '256K' '516K' '1M' '2M' '2M' '8M' '256M'",
        ),
        ("memory.clint_base", &clint),
        ("memory.clint_stride", "'none' 'none' '64K' 0x100_0000"),
        ("memory.hole", &hole),
        ("cache.line_bytes", "8 16 32 64 64 512"),
        ("cache.way_bytes", "512 4096 65536"),
        ("cache.ways", "1 3 8 64"),
        (
            "cache.last_level_bytes",
            "'none' 'none' 'none' 'none' '64K' '96K' '128K' '1M' '64M'",
        ),
        ("pmp.regions", "0 1 2 3 4 16 64"),
        ("pmp.granularity", "4 8 64 4096 65536 '16M'"),
        ("weights.length", "0 0.1 0.1"),
        ("weights.csrs", "1 10"),
        ("weights.privilege", "1 5"),
        ("weights.timers", "1 20"),
        ("weights.pmp", "1 10"),
    ] {
        pick(rng, text, key, values);
    }
}

/// Sets the weights of a random share of the features: to zero, to one, or very high.
fn weights(rng: &mut Rng, text: &mut String) {
    let share = rng.pick(&[0.0, 0.1, 0.5, 1.0]);
    let values = rng.pick(&["0 1 1 5 100", "0 1 1 5 100", "0 0 0 0 1", "1"]);
    for name in WEIGHTS.split(' ') {
        if rng.chance(share) {
            pick(rng, text, &format!("weights.{name}"), values);
        }
    }
}

/// Adds random values for the keys under `choices`.
fn choices(rng: &mut Rng, text: &mut String) {
    let (switch, tval) = ("true false", "'zero' 'informative'");
    for (key, values) in [
        ("misaligned", "'trap' 'access_fault' 'work'"),
        ("misaligned_atomics", "'trap' 'access_fault'"),
        ("misaligned_priority", "'first' 'last'"),
        ("accessed_dirty", "'fault' 'update'"),
        ("vector_alignment", "4 256 4096"),
        ("cache_block_bytes", "8 16 64 128 4096"),
        ("cbie", "[] [1] [3] [1,3]"),
        ("medeleg", "0 0xb15d 0xb3ff"),
        ("mideleg", "0 0x2 0x222"),
        ("mie", "0x88 0x888 0xaaa 0xaaa"),
        ("counteren", "0 7"),
        (
            "counters",
            "[] ['minstret'] ['mcycle','minstret','instret','time','mcountinhibit']",
        ),
        ("asid_bits", "0 1 9"),
        ("reservation_bytes", "4 64 '64K'"),
        ("failed_sc_faults", switch),
        ("xret_clears_mprv", switch),
        ("wfi_traps", switch),
        ("clint_subword", switch),
        ("mtimecmp_readable", switch),
        ("clint_atomics", switch),
        ("minstret_writable", switch),
        ("mcycle_writable", switch),
        ("misa_writable", switch),
        ("zero_csrs", "[] ['pmpaddr15'] ['pmpaddr0',0xb1f,'mhartid']"),
        ("pmp_locks", switch),
        ("reserved_pte_bits_fault", switch),
        ("timer", switch),
        ("software_interrupt", "true true true false"),
        ("extra_csrs", switch),
        ("tval.illegal_instruction", tval),
        ("tval.breakpoint", tval),
        ("tval.misaligned", tval),
        ("tval.access_fault", tval),
        ("tval.page_fault", tval),
    ] {
        pick(rng, text, &format!("choices.{key}"), values);
    }
    *text += rng.pick(&[
        "choices.direct = false\nchoices.vectored = true\n",
        "choices.direct = true\nchoices.vectored = true\nchoices.tvec_alignment = 4\n",
        "choices.direct = true\nchoices.vectored = false\nchoices.tvec_alignment = 64\n",
    ]);
    if rng.chance(0.3) {
        *text += &format!("choices.absent_csrs = ['{}']\n", rng.pick(ABSENT_CSRS));
    }
}
