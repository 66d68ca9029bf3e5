use super::*;
use crate::isa::{Interrupt, envcfg::*, pmp};

/// The address of the memory that the tests load and store.
const DATA: u64 = RAM + 0x2000;
/// The expected outcome of an instruction that raises an illegal-instruction exception.
const ILLEGAL: Option<Cause> = Some(Cause::IllegalInstruction);

/// A hart whose `s0` points at `DATA`.
fn fixture(xlen: u32) -> Fixture {
    let paging = if xlen == 32 { "sv32" } else { "sv39" };
    let mut fixture = Fixture::new(&format!(
        "isa = \"rv{xlen}gc_zicbom_zicboz_zabha_zacas_zalasr_zawrs_sstc_svinval\"
         paging = \"{paging}\"\nchoices.cache_block_bytes = 64\nchoices.cbie = [1]\nchoices.counteren = 7"
    ));
    fixture.hart.x[8] = DATA;
    fixture
}

#[test]
fn amocas_compares_only_its_own_bytes() {
    let mut f = fixture(64);
    f.memory.write(DATA, 8, 0x1122_3380);
    assert_eq!(
        f.run("li a0, 0x81; li a1, 7; amocas.b a0, a1, (s0)"),
        -128i64 as u64
    );
    assert_eq!(f.memory.read(DATA, 8), 0x1122_3380);
    f.run("li a0, 0x580; amocas.b a0, a1, (s0); li a1, -1; amomin.h a0, a1, (s0)");
    assert_eq!(
        (f.hart.x[10], f.memory.read(DATA, 8)),
        (0x3307, 0x1122_ffff)
    );
}

#[test]
fn amocas_on_a_pair_needs_both_halves_to_match() {
    for (xlen, op) in [(32, "amocas.d"), (64, "amocas.q")] {
        let (mut f, size) = (fixture(xlen), xlen as usize / 8);
        let halves = |f: &Fixture| [0, size].map(|at| f.memory.read(DATA + at as u64, size));
        f.run(&format!("li ra, 9; li a2, 1; li a3, 2; {op} x0, a2, (s0)"));
        assert_eq!((halves(&f), f.hart.x[1]), ([1, 2], 9));
        f.run(&format!("li a0, 1; li a1, 3; {op} a0, x0, (s0)"));
        assert_eq!((halves(&f), f.hart.x[11]), ([1, 2], 2));
        f.run(&format!("{op} a0, x0, (s0)"));
        assert_eq!(halves(&f), [0, 0]);
    }
}

#[test]
fn cbo_zero_clears_the_whole_block_and_no_more() {
    let mut f = fixture(64);
    f.memory.bytes_mut(DATA, 192).fill(1);
    f.run("addi a0, s0, 67; cbo.zero (a0); cbo.flush (s0); prefetch.w 0(x0)");
    assert_eq!(
        f.memory.bytes(DATA, 192),
        [[1; 64], [0; 64], [1; 64]].concat()
    );
}

#[test]
fn envcfg_decides_which_modes_may_run_cbo_instructions() {
    let mut f = fixture(64);
    for (text, field) in [
        ("cbo.zero (s0)", CBZE),
        ("cbo.clean (s0)", CBCFE),
        ("cbo.inval (s0)", CBIE_FLUSH),
    ] {
        for (machine, supervisor, causes) in [
            (0, field, [None, ILLEGAL, ILLEGAL]),
            (field, 0, [None, None, ILLEGAL]),
            (field, field, [None; 3]),
        ] {
            f.hart.set_csr(Csr::MENVCFG, machine);
            f.hart.set_csr(Csr::SENVCFG, supervisor);
            let modes = [Mode::Machine, Mode::Supervisor, Mode::User];
            assert_eq!(
                modes.map(|mode| f.in_mode(mode, 0).cause(text)),
                causes,
                "{text}"
            );
        }
    }
    assert!(f.hart.invalidation_flushes());
    assert!(!f.in_mode(Mode::Machine, 0).hart.invalidation_flushes());
    assert_eq!(f.hart.legal_write(Csr::MENVCFG, CBIE), 0);
}

#[test]
fn block_management_needs_the_rights_of_a_load_and_faults_as_a_store() {
    let mut f = fixture(64);
    f.hart.set_csr(Csr::MENVCFG, CBZE | CBCFE);
    f.hart.set_csr(Csr::pmpaddr(0), DATA >> 2 | 0x1ff);
    let mut allow = |rights: u8, text| {
        f.hart
            .set_csr(Csr::pmpcfg(0), 0x1f << 24 | u64::from(pmp::NAPOT | rights));
        match f.in_mode(Mode::Supervisor, 0).predict(text) {
            Prediction::Traps(exception) => Err(Some(exception.cause)),
            Prediction::Unspecified => Err(None),
            Prediction::Retires => Ok(()),
        }
    };
    let faults = Err(Some(Cause::StoreAccessFault));
    assert_eq!(allow(pmp::R, "cbo.flush (s0)"), Ok(()));
    assert_eq!(allow(pmp::R, "cbo.zero (s0)"), faults);
    assert_eq!(allow(0, "cbo.flush (s0)"), faults);
    assert_eq!(allow(pmp::X, "cbo.flush (s0)"), Err(None));
}

#[test]
fn stimecmp_drives_stip_only_while_it_is_on() {
    let mut f = fixture(64);
    let stip = Interrupt::SupervisorTimer.bit();
    f.memory.mtime = 10;
    assert_eq!(f.run("csrwi stimecmp, 10; csrr a0, mip") & stip, 0);
    assert_eq!(
        f.in_mode(Mode::Supervisor, 0).cause("csrr a0, stimecmp"),
        ILLEGAL
    );
    f.hart.set_csr(Csr::MENVCFG, STCE);
    assert_eq!(f.cause("csrr a0, stimecmp"), ILLEGAL);
    f.hart.set_csr(Csr::MCOUNTEREN, 2);
    assert_eq!(f.cause("csrr a0, stimecmp"), None);
    f.in_mode(Mode::Machine, 0);
    assert_eq!(f.run("csrw mip, x0; csrr a0, mip") & stip, stip);
    assert_eq!(f.run("csrwi stimecmp, 11; csrr a0, mip") & stip, 0);
}

#[test]
fn mstatus_tvm_and_tw_apply_to_svinval_and_zawrs() {
    let mut f = fixture(64);
    f.in_mode(Mode::Supervisor, status::TVM | status::TW);
    assert_eq!(f.cause("sinval.vma x0, x0"), ILLEGAL);
    assert_eq!(f.cause("sfence.w.inval"), None);
    assert_eq!(f.cause("wrs.sto"), None);
    assert_eq!(f.predict("wrs.nto"), Prediction::Unspecified);
    f.in_mode(Mode::User, 0);
    assert_eq!(f.cause("sfence.inval.ir"), ILLEGAL);
    assert_eq!(f.cause("wrs.nto"), None);
}
