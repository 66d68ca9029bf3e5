//! The names in an ISA string, and the extensions that each one stands for.

use super::extension::Extension::{self, *};

/// What a name in an ISA string means.
pub(super) struct Meaning {
    /// The tested extensions that the name stands for or depends on.
    pub implies: &'static [Extension],
    /// Whether hartfuzz tests everything that the named extension adds, either as an extension in
    /// `implies` or through a profile key such as `paging`.
    pub is_tested: bool,
}

/// Prefixes of standard extensions that a core may have though hartfuzz does not test them.
const UNTESTED_PREFIXES: &[&str] = &[
    "zab", "zac", "zal", "zam", "zaw", "za64", "za128", "zb", "zcb", "zcd", "zce", "zcf", "zcl",
    "zcm", "zfa", "zfb", "zfh", "zic64", "zicb", "zicc", "zicf", "zicn", "zico", "zih", "zil",
    "zim", "zk", "ztso", "zv", "sd", "sh", "sm", "ss", "su", "sv", "x",
];

/// The tested multi-letter extensions in canonical order: each name, and the extensions that it
/// implies.
pub(super) const NAMES: &[(&str, &[Extension])] = &[
    ("zicbom", &[Zicbom]),
    ("zicbop", &[Zicbop]),
    ("zicboz", &[Zicboz]),
    ("zicond", &[Zicond]),
    ("zicsr", &[Zicsr]),
    ("zifencei", &[Zifencei]),
    ("zmmul", &[Zmmul]),
    ("zaamo", &[Zaamo]),
    ("zabha", &[Zabha, Zaamo]),
    ("zacas", &[Zacas, Zaamo]),
    ("zalasr", &[Zalasr]),
    ("zalrsc", &[Zalrsc]),
    ("zawrs", &[Zawrs]),
    ("zca", &[C]),
    ("zcb", &[Zcb, C]),
    ("zcd", &[Zcd, C, D, F]),
    ("zcf", &[Zcf, C, F]),
    ("zba", &[Zba]),
    ("zbb", &[Zbb]),
    ("zbs", &[Zbs]),
    ("ztso", &[Ztso]),
    ("sstc", &[Sstc]),
    ("svinval", &[Svinval]),
];

/// The names that revision 1 of the program generator acts on. It ignores all others.
pub(super) const REVISION_1_NAMES: &[&str] = &[
    "g", "m", "a", "f", "d", "c", "zifencei", "zmmul", "zaamo", "zalrsc",
];

/// Looks up a name of an ISA string. `None` if it is unknown. The caller drops an implied `Zcf` or
/// `Zcd` if the ISA lacks F or D.
pub(super) fn meaning(name: &str) -> Option<Meaning> {
    let named = NAMES.iter().find(|(own, _)| *own == name);
    let has_known_prefix = || UNTESTED_PREFIXES.iter().any(|p| name.starts_with(p));
    let (implies, is_tested): (&[Extension], _) = match name {
        _ if named.is_some() => (named?.1, true),
        "g" => (&[M, Zmmul, Zaamo, Zalrsc, F, D, Zifencei], true),
        "m" => (&[M, Zmmul], true),
        "a" => (&[Zaamo, Zalrsc], true),
        "f" => (&[F], true),
        "d" => (&[F, D], true),
        "c" => (&[C, Zcf, Zcd], true),
        "b" => (&[Zba, Zbb, Zbs], true),
        // `sv39` and the other paging schemes arrive as `sv`, because their digits are read as a
        // version.
        "i" | "s" | "u" | "zicntr" | "sv" | "svbare" | "svade" | "svadu" => (&[], true),
        "q" | "v" | "zve64d" => (&[F, D], false),
        "zfa" | "zfh" | "zfhmin" | "zfbfmin" | "zve32f" | "zve64f" => (&[F], false),
        "zce" => (&[C, Zcb, Zcf], false),
        "zclsd" | "zcmop" | "zcmp" | "zcmt" => (&[C], false),
        "h" | "k" | "n" | "p" => (&[], false),
        _ if has_known_prefix() => (&[], false),
        _ => return None,
    };
    Some(Meaning { implies, is_tested })
}

fn is_digit(c: char) -> bool {
    c.is_ascii_digit()
}

/// Splits the first extension from a group such as `imac`, and drops its version (`2`, `2p1`).
pub(super) fn split_extension(group: &str) -> (&str, &str) {
    let names_modes =
        matches!(group, "s" | "su") || group.starts_with("sux") || group.starts_with("suz");
    if group.starts_with(['z', 'x', 's']) && !names_modes {
        let name = group.trim_end_matches(is_digit);
        let major = name
            .strip_suffix('p')
            .filter(|major| major.ends_with(is_digit));
        return (major.unwrap_or(name).trim_end_matches(is_digit), "");
    }
    let (name, version) = group.split_at(group.chars().next().map_or(0, char::len_utf8));
    let rest = version.trim_start_matches(is_digit);
    let minor = rest
        .strip_prefix('p')
        .filter(|minor| rest != version && minor.starts_with(is_digit));
    (name, minor.unwrap_or(rest).trim_start_matches(is_digit))
}
