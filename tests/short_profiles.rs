//! Tests that a profile which states only some of a correct CPU's features gives no false finding.
//!
//! `HARTFUZZ_ORACLE_PERCENT=100` runs 25 programs for each profile. The default is one.

mod common;

use std::fs;

use common::{Workdir, number, repo_path};
use toml::Table;

/// The keys that every profile must have, and a length that keeps the tests quick.
const MINIMAL_PROFILE: &str = "version = 1\nharts = 2\nweights.length = 0.3\nweights.csrs = 4
    memory = { ram_base = 0x8000_0000, ram_size = '512K', clint_base = 0x200_0000 }\n";

/// Checks that fuzzing the outside simulator `target` with the TOML text `profile` finds nothing.
#[track_caller]
fn assert_no_finding(profile: &str, target: &str) {
    let percent = std::env::var("HARTFUZZ_ORACLE_PERCENT").map_or(1, |n| n.parse().unwrap());
    let programs = u64::div_ceil(percent, 4);
    let dir = Workdir::new();
    dir.write("core.toml", profile);
    println!("{target}\n{profile}");
    let limits = format!("--programs {programs} --seed {} --jobs 1", profile.len());
    let line = format!("fuzz --soc core.toml --target 'exec:{target}' {limits} --out out");
    assert_eq!(number(&dir.json(&line, 0), "programs"), programs);
}

/// Four short profiles, each of which states a different subset of the features of a core with G, C
/// and all privilege modes. `width` is the XLEN.
fn short_profiles(width: u32) -> impl Iterator<Item = String> {
    let paging = if width == 32 { "sv32" } else { "sv39" };
    let keys = [
        format!("isa = 'rv{width}imac'"),
        format!("isa = 'rv{width}g_zca'\nmodes = 'msu'"),
        format!("isa = 'rv{width}gc'\nmodes = 'msu'\npmp.regions = 4\nchoices.mie = 0xaaa"),
        format!("isa = 'rv{width}ima_zca_zcb'\npaging = '{paging}'\nchoices.timer = true"),
    ];
    keys.into_iter()
        .map(|keys| format!("{MINIMAL_PROFILE}{keys}\n"))
}

#[test]
#[ignore = "needs Spike"]
fn short_profiles_agree_with_spike() {
    let machines = [
        ("gc_zcb", ""),
        ("g_zca_zcb_zcmp_smrnmi", "--pmpgranularity=65536"),
        ("gc_zcb_smdbltrp_ssdbltrp", "--pmpregions=64"),
        (
            "gch_zcb_smdbltrp_smrnmi_smepmp_sstc_svadu",
            "--pmpregions=4",
        ),
    ];
    for width in [32, 64] {
        for (extensions, options) in machines {
            let isa = format!("rv{width}{extensions}");
            let spike = format!("spike -p2 --isa={isa} {options} +signature={{signature}} {{elf}}");
            // A machine with Zcmp lacks C's floating-point stores, whose encodings Zcmp takes over.
            // So a profile that states `gc` does not fit it.
            let fits = |profile: &String| !(isa.contains("zcmp") && profile.contains("gc'"));
            for profile in short_profiles(width).filter(fits) {
                assert_no_finding(&format!("{profile}exec.timeout_seconds = 20"), &spike);
            }
        }
    }
}

/// The parsed TOML of `profiles/NAME.toml`.
fn built_in_profile(name: &str) -> Table {
    let text = fs::read_to_string(repo_path(&format!("profiles/{name}.toml")));
    text.unwrap().parse().unwrap()
}

#[test]
#[ignore = "needs QEMU"]
fn short_profiles_agree_with_qemu() {
    let mut known = built_in_profile("qemu");
    known.retain(|key, _| matches!(key, "errata" | "exec"));
    for width in [32, 64] {
        for options in ["h=false,sstc=false", "h=true,sstc=true"] {
            let known = known.to_string().replace("h=false,sstc=false", options);
            // QEMU 7.2 has no Zcb.
            for profile in short_profiles(width).map(|profile| profile.replace("_zcb", "")) {
                assert_no_finding(&(profile + &known), &format!("qemu-system-riscv{width}"));
            }
        }
    }
}

#[test]
#[ignore = "needs Spike"]
fn any_key_of_spikes_profile_may_be_left_out() {
    let mut full = built_in_profile("spike");
    full.extend("harts = 2\nweights.length = 0.3".parse::<Table>().unwrap());
    let spike = "spike -p2 --isa=rv64gc_zicntr +signature={signature} {elf}";
    let mut cases = vec![
        ("", "modes"),
        ("", "paging"),
        ("", "pmp"),
        ("memory", "hole"),
    ];
    for name in ["pmp", "choices"] {
        let keys = full[name].as_table().unwrap().keys();
        cases.extend(keys.map(|key| (name, key.as_str())));
    }
    for (name, key) in cases {
        let mut profile = full.clone();
        let table = match name {
            "" => &mut profile,
            _ => profile[name].as_table_mut().unwrap(),
        };
        table.remove(key).unwrap();
        assert_no_finding(&profile.to_string(), spike);
    }
}

#[test]
fn a_profile_generates_programs_or_is_refused_by_key() {
    let dir = Workdir::new();
    let far_alias =
        MINIMAL_PROFILE.replace(" }", ", uncached_base = 0x20_0000_0000 }") + "isa = 'rv64imac'\n";
    let no_pmpcfg = "version = 1\nbase = 'spike'\nchoices.absent_csrs = ['pmpcfg0']\n";
    for generator in [1, 2] {
        for (text, status, message) in [
            (
                format!("{far_alias}choices.physical_address_bits = 44"),
                0,
                "",
            ),
            (
                format!("{far_alias}choices.physical_address_bits = 32"),
                2,
                "memory.uncached_base",
            ),
            (no_pmpcfg.into(), 2, "choices.absent_csrs"),
        ] {
            dir.write("core.toml", &format!("generator = {generator}\n{text}"));
            dir.expect(
                "gen --soc core.toml --seed 1 --programs 2 --dry-run",
                status,
                &[message],
            );
        }
    }
}

#[test]
fn untested_extensions_of_the_isa_string_are_listed() {
    let dir = Workdir::new();
    for (keys, untested) in [
        ("isa = 'rv64imac_zfh_ztso'", &["zfh"][..]),
        ("isa = 'rv64imacsu_sv39_sv57'\npaging = 'sv39'", &["sv57"]),
        ("isa = 'rv64imacsu_zicntr'", &["s", "u", "zicntr"]),
        ("isa = 'rv64gcb_ztso'\ngenerator = 1", &["b", "ztso"]),
    ] {
        dir.write("core.toml", &format!("{MINIMAL_PROFILE}{keys}"));
        let summary = dir.json(
            "fuzz --soc core.toml --target model --programs 1 --runs 1 --seed 1",
            0,
        );
        assert_eq!(summary["untested_extensions"], serde_json::json!(untested));
    }
}

#[test]
fn a_waiver_by_summary_text_gets_a_warning_even_with_cr_line_endings() {
    let dir = Workdir::new();
    dir.profile(
        "spike",
        "errata = [{ name = 'old', waive = { summary_contains = 'mtval' } }]",
    );
    dir.write("core.toml", &dir.read("core.toml").replace('\n', "\r"));
    let warning = "warning: profile core.toml: errata `old`: waive.summary_contains";
    dir.expect(
        "gen --soc core.toml --seed 1 --programs 1 --dry-run",
        0,
        &[warning],
    );
}
