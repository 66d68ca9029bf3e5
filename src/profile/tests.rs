use super::{load::ProfileError, *};

#[test]
fn built_in_profiles_load_and_round_trip_through_json() {
    for name in Profile::built_in_names() {
        let profile = Profile::load(name).unwrap();
        assert_eq!(profile.name, name);
        let json = serde_json::to_string(&profile).unwrap();
        assert_eq!(serde_json::from_str::<Profile>(&json).unwrap(), profile);
    }
}

/// The TOML text of a profile that has only the required keys.
const MINIMAL_PROFILE: &str = r#"version = 1
isa = "RV32IM"
harts = 2

[memory]
ram_base = "0x4000_0000"
ram_size = "128 KiB"
clint_base = 0xf001_0000
"#;

/// The profile `rocket2`, with the TOML in `keys` applied over it.
fn override_rocket(keys: &str) -> Result<Profile, ProfileError> {
    Profile::parse(
        &format!("version = 1\nbase = \"rocket2\"\n{keys}"),
        "mine.toml",
    )
}

#[test]
fn a_minimal_profile_gets_conservative_defaults() {
    let profile = Profile::parse(MINIMAL_PROFILE, "cores/tiny.toml").unwrap();
    assert_eq!(profile.name, "tiny");
    assert_eq!(profile.memory.ram(), 0x4000_0000..0x4002_0000);
    assert_eq!(
        (profile.modes, profile.paging, profile.pmp.regions),
        (Modes::M, Paging::None, 0)
    );
    assert_eq!(
        profile.unknown,
        [UnstatedKey::Modes, UnstatedKey::Direct].into()
    );
    assert!(profile.choices.extra_csrs && profile.choices.reservation_bytes > 1 << 32);
}

#[test]
fn the_file_may_have_any_name() {
    let profile = Profile::parse(MINIMAL_PROFILE, "Zoe\u{308}'s <core>.toml").unwrap();
    assert_eq!(profile.name, "Zoe\u{308}'s <core>");
}

#[test]
fn a_base_is_overridden_key_by_key() {
    let keys = "paging = \"Bare\"\nmemory.hole = \"none\"\nerrata = []\nchoices.tval.breakpoint = \"Unknown\"";
    let mut expected = Profile::load("ROCKET2").unwrap();
    expected.name = "mine".into();
    expected.paging = Paging::None;
    expected.memory.hole = None;
    expected.errata.clear();
    expected.choices.tval.breakpoint = Tval::Unknown;
    assert_eq!(override_rocket(keys).unwrap(), expected);
}

#[test]
fn profile_files_load_in_common_encodings_and_read_errors_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tiny.toml");
    let windows = format!(
        "\u{feff}{}",
        MINIMAL_PROFILE
            .replace('\n', "\r\n")
            .replace(" = ", "\t=\t")
    );
    let forms = [
        windows.trim_end().as_bytes().to_vec(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [b"# caf\xe9\n", MINIMAL_PROFILE.as_bytes()].concat(),
    ];
    for bytes in forms {
        std::fs::write(&path, bytes).unwrap();
        assert_eq!(
            Profile::load(path.to_str().unwrap()).unwrap(),
            Profile::parse(MINIMAL_PROFILE, "tiny").unwrap()
        );
    }
    std::fs::write(&path, "#".repeat(2 << 20)).unwrap();
    let error = |path: &std::path::Path| {
        Profile::load(path.to_str().unwrap())
            .unwrap_err()
            .to_string()
    };
    assert!(error(&path).contains("over 1 MiB"));
    assert!(error(folder.path()).starts_with("cannot read the profile"));
    assert!(error(&folder.path().join("rocket3")).contains("rocket2, rocket4"));
}

#[test]
fn an_error_names_the_key_and_the_cause() {
    let cases = [
        ("harts = 17", "harts: is 17, but must be from 1 to 16"),
        ("harts = \"two\"", "harts: invalid type"),
        ("hart = 2", "unknown key `hart`"),
        ("name = \"../up\"", "name: must not"),
        ("isa = \"rv64iy\"", "isa: unknown extension `y`"),
        ("isa = \"rv32gc\"", "paging: sv39 needs RV64"),
        ("modes = \"mu\"", "paging: needs `modes"),
        ("paging = \"sv57\"", "paging: unknown value `sv57`"),
        (
            "memory.ram_size = \"lots\"",
            "memory.ram_size: invalid value",
        ),
        ("memory.ram_size = -1", "memory.ram_size: invalid value"),
        (
            "memory.ram_size = \"99999999999G\"",
            "memory.ram_size: invalid value",
        ),
        (
            "memory.ram_base = 0x8000_0004",
            "memory.ram_base: 0x80000004 is not a multiple",
        ),
        (
            "memory.ram_base = \"0xffff_ffff_ffff_f000\"",
            "memory.ram_base: ends beyond 32",
        ),
        (
            "memory.hole = 0x8000_1000",
            "memory.hole: overlaps the area at memory.ram_base",
        ),
        (
            "cache.line_bytes = 48",
            "cache.line_bytes: is 48, but must be a power of two",
        ),
        ("pmp.regions = 65", "pmp.regions: is 65"),
        (
            "choices.medeleg = 0x800",
            "choices.medeleg: has the bits 0x800",
        ),
        (
            "choices.counters = [\"satp\"]",
            "choices.counters: satp is not one of",
        ),
        (
            "choices.absent_csrs = [\"mepc\"]",
            "choices.absent_csrs: tests cannot run without mepc",
        ),
        (
            "choices.absent_csrs = [0x1000]",
            "choices.absent_csrs: 0x1000 is above",
        ),
        (
            "choices.tval.ecall = \"zero\"",
            "choices.tval: unknown key `ecall`",
        ),
        ("weights.arithmetic = -1", "weights.arithmetic"),
        (
            "[[errata]]\nname = \"e\"\navoid = { instructions = [\"frob\"] }",
            "errata `e`",
        ),
        (
            "choices.absent_csrs = ['pmpcfg0']",
            "choices.absent_csrs: tests cannot run without pmpcfg0",
        ),
        (
            "choices = { direct = false, vectored = false }",
            "choices.direct: cannot be false",
        ),
        (
            "memory.clint_stride = 0x600_0000",
            "memory.clint_stride: is",
        ),
        (
            "memory = { clint_base = 0x7f00_0000, clint_stride = 0x100_0000 }",
            "memory.clint_stride: overlaps",
        ),
        (
            "errata = [{ name = 'e', avoid = { size = 3 } }]",
            "avoid.size: is 3",
        ),
        (
            "errata = [{ name = 'e', avoid = { within = 3 } }]",
            "need `after`",
        ),
        (
            "errata = [{ name = 'e', avoid = { after = ['fence q,r'] } }]",
            "avoid.after: `fence q,r`",
        ),
        ("harts = ", "line 3"),
    ];
    for (keys, expected) in cases {
        let error = override_rocket(keys).unwrap_err().to_string();
        assert!(
            error.starts_with("profile mine.toml: ") && error.contains(expected),
            "{keys}: {error}"
        );
    }
    let whole = [
        ("", "version: is missing"),
        ("version = 2", "version: is 2"),
        ("version = 1", "missing key `isa`"),
        (
            "version = 1\nbase = \"boom\"",
            "base: \"boom\" is not a built-in profile",
        ),
        (&format!("version = {}", "[".repeat(100_000)), "recurs"),
    ];
    for (text, expected) in whole {
        let error = Profile::parse(text, "mine.toml").unwrap_err().to_string();
        assert!(
            error.contains(expected) && error.len() < 2000,
            "{error:.2000}"
        );
    }
}

#[test]
fn built_in_profiles_have_no_untested_extensions_or_warnings() {
    for name in Profile::built_in_names() {
        let profile = Profile::load(name).unwrap();
        assert_eq!(profile.isa.untested().next(), None, "{name}");
        assert_eq!(profile.warnings().next(), None, "{name}");
    }
}

#[test]
fn a_written_profile_loads_as_itself_with_the_further_errata() {
    let more = "[[errata]]\nname = 'mask'\navoid = { csr = 'mtval', bits = '0xffff_ffff_ffff_ffff' }\n\
        [[errata]]\nname = 'order'\nwaive = { rule = 2 }";
    let more = override_rocket(more).unwrap().errata;
    let built_in = Profile::built_in_names()
        .into_iter()
        .map(|name| Profile::load(name).unwrap());
    for mut profile in built_in.chain([Profile::parse(MINIMAL_PROFILE, "minimal").unwrap()]) {
        // Test a second name too: a renamed built-in profile is written with every key, and not as
        // a `base`.
        for name in [profile.name.clone(), "mine".into()] {
            profile.name = name;
            let text = profile.toml_with_errata(&more);
            let mut expected = profile.clone();
            expected.errata.extend(more.clone());
            let mut loaded = Profile::parse(&text, "elsewhere/file.toml").expect(&text);
            loaded.name.clone_from(&expected.name);
            assert_eq!(loaded, expected, "{text}");
        }
    }
    let error = override_rocket("[[errata]]\nname = 'e'\nwaive.rule = 14").unwrap_err();
    assert!(error.to_string().contains("waive.rule: is 14"));
}
