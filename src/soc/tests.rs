//! Tests of `.f` lists, RTL digests, SoC descriptions and the cache.

use std::{fs, path::Path};

use tempfile::TempDir;

use super::{error::RtlError, file_list::FileList, rtl::UserRtl, *};
use crate::profile::Profile;

/// A temporary folder with a space in its name, which holds `files`, each a path and its text.
fn folder(files: &[(&str, &str)]) -> TempDir {
    let root = tempfile::Builder::new()
        .prefix("my rtl ")
        .tempdir()
        .unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}

/// The RTL digest that `--rtl path` gives.
fn digest(path: &Path) -> String {
    UserRtl::read(&[path.to_owned()]).unwrap().digest
}

#[test]
fn a_list_is_read_as_people_write_it() {
    let list = "\u{feff}// core\r\n+incdir+inc+sub\t+define+A=1+B=\"x y\"\r\n# old.v\r\n\
                /* two\r\nlines: x/*.v */ a.v \"b c.sv\"\\\r\n-sv -DNAME=${CARGO_PKG_NAME}\r\n-F sub/more.F";
    let root = folder(&[
        ("top.f", list),
        ("a.v", ""),
        ("b c.sv", ""),
        ("inc/x.vh", ""),
        ("sub/more.F", "-v d.v ../a.v -y lib +libext+.v+.vlib"),
        ("sub/d.v", ""),
        ("sub/lib/e.v", ""),
        ("sub/lib/f.vlib", ""),
        ("sub/lib/notes.txt", ""),
    ]);
    let mut list = FileList::default();
    list.add(&root.path().join("top.f")).unwrap();
    let inside = |name| root.path().join(name);
    assert_eq!(
        list.files,
        ["a.v", "b c.sv", "sub/d.v", "sub/lib/e.v", "sub/lib/f.vlib"].map(inside)
    );
    assert_eq!(list.include_folders, ["inc", "sub", "sub/lib"].map(inside));
    assert_eq!(list.defines, ["A=1", "B=\"x y\"", "NAME=hartfuzz"]);
}

#[test]
fn a_bad_file_list_is_refused_with_its_file_and_line() {
    for (text, expected) in [
        ("\n\nmissing.v", "top.f:3: cannot read"),
        ("--trace", "top.f:1: `--trace` is not supported"),
        ("\n-f", "top.f:2: `-f` needs an operand"),
        ("-f top.f", "top.f:1: lists nest more than 32 deep"),
        ("$HARTFUZZ_UNSET/a.v", "`HARTFUZZ_UNSET` is not set"),
        ("// nothing", "name no Verilog file"),
        (".", "is not a file"),
        ("a.v\n/* old\nb.v", "top.f:2: this `/*` is never closed"),
        ("a.v /*/ b.v", "top.f:1: this `/*` is never closed"),
        (
            "a.v\r/* old\rb.v\r/* new */",
            "top.f:2: this `/*` is never closed",
        ),
        ("# old\rmissing.v", "top.f:2: cannot read"),
        ("+define+A=\"x b.v\na.v", "top.f:1: a `\"` is not closed"),
        ("${HOME/a.v", "top.f:1: a `${` or `$(` is never closed"),
        ("a.v\n-y a.v", "top.f:2: cannot read"),
        ("a.v\n+incdir+a.v", "top.f:2: cannot read"),
    ] {
        let root = folder(&[("top.f", text), ("a.v", "")]);
        let error = UserRtl::read(&[root.path().join("top.f")]).unwrap_err();
        let error = SocError::Rtl(error);
        assert!(error.is_bad_input());
        assert!(error.to_string().contains(expected), "{error}");
        assert!(error.to_string().matches("top.f:").count() <= 1, "{error}");
    }
}

#[test]
fn the_rtl_digest_depends_on_contents_and_not_on_paths() {
    let files = [
        ("top.f", "+incdir+inc +define+A a.sv"),
        ("a.sv", "`include \"one.svh\""),
        (
            "inc/one.svh",
            "`include \"deep/two.svh\"\n`include \"one.svh\"",
        ),
        ("inc/deep/two.svh", "`include `CHOSEN"),
        ("inc/chosen.svh", ""),
    ];
    let (root, copy) = (folder(&files), folder(&files));
    let mut last = digest(&root.path().join("top.f"));
    assert_eq!(last, digest(&copy.path().join("top.f")));
    for (name, text) in files {
        fs::write(root.path().join(name), format!("{text} +define+B")).unwrap();
        let changed = digest(&root.path().join("top.f"));
        assert_ne!(changed, last, "{name}");
        last = changed;
    }
    fs::write(root.path().join("inc/notes.txt"), "unrelated").unwrap();
    assert_eq!(digest(&root.path().join("top.f")), last);
}

#[test]
fn the_embedded_package_unpacks_with_its_data_files() {
    let root = folder(&[]);
    sources::extract(root.path()).unwrap();
    for name in [
        "boards.toml",
        "faults.json",
        "compat/__init__.py",
        "gateware/registers.h",
        "sim/main.cpp",
        "etherbone/etherbone.c",
    ] {
        assert!(
            root.path().join("hartfuzz_soc").join(name).is_file(),
            "{name}"
        );
    }
}

#[test]
fn every_fault_is_described() {
    let names: Vec<&str> = faults().iter().map(|fault| fault.name).collect();
    assert!(names.contains(&"stale-line") && names.is_sorted());
    assert!(faults().iter().all(|fault| !fault.description.is_empty()));
}

/// A valid `csr.csv`, from which the tests derive their variants.
const CSV: &str = "# LiteX
csr_base,hartfuzz,0x00000000,,
constant,config_cpu_type_none,None,,
constant,hartfuzz_version,1,,
constant,hartfuzz_harts,2,,
constant,hartfuzz_boot_address,268435456,,
constant,hartfuzz_hart_id_address,0,,
constant,hartfuzz_debug,riscv,,
constant,hartfuzz_line_size,64,,
constant,hartfuzz_ram_base,2147483648,,
constant,hartfuzz_ram_size,131072,,
constant,hartfuzz_monitor_size,4096,,
constant,hartfuzz_log_size,32768,,
constant,hartfuzz_slowdown,1,,
constant,hartfuzz_etherbone_depth,256,,
constant,hartfuzz_etherbone_packets,1,,
constant,hartfuzz_rtl_hash,sha256-abc,,
constant,hartfuzz_identity,7,,
memory_region,hartfuzz,0x20000000,16777216,io
";

#[test]
fn a_description_is_read_as_people_save_it() {
    let clean = Description::parse(CSV).unwrap();
    assert_eq!(
        (clean.window_base, clean.etherbone.depth),
        (0x2000_0000, 255)
    );
    for text in [
        format!("\u{feff}{}", CSV.replace('\n', "\r\n")),
        CSV.replace(',', " ; ").to_uppercase(),
        CSV.replace(',', "\",\"")
            .replace("2147483648", "0x8000_0000"),
    ] {
        let root = folder(&[("csr.csv", text.trim_end())]);
        assert_eq!(
            Description::load(&root.path().join("csr.csv")).unwrap(),
            clean
        );
    }
    assert_eq!(clean.check(&Profile::load("rocket2").unwrap()), Ok(()));
    let other = clean.check(&Profile::load("rocket4").unwrap());
    assert_eq!(
        other.unwrap_err().to_string(),
        "it has 2 harts, and rocket4 has 4"
    );
}

#[test]
fn the_description_of_another_soc_is_refused() {
    let rocket = Profile::load("rocket2").unwrap();
    let check = |name: &str, value: &str, profile: &Profile| {
        let soc = Description::parse(&format!("{CSV}constant,hartfuzz_{name},{value},,"));
        soc.unwrap()
            .check(profile)
            .map_err(|error| error.to_string())
    };
    let variant = &rocket.litex.as_ref().unwrap().variant;
    let mut aliased = rocket.clone();
    aliased.memory.uncached_base = Some(0xc000_0000);
    for (name, own, other, cause) in [
        (
            "cpu",
            "Rocket",
            "cva6",
            "its CPU is `cva6`, and rocket2's is `rocket`",
        ),
        ("variant", variant, "tiny", "its litex.variant is `tiny`"),
        (
            "clint_base",
            "33554432",
            "4096",
            "its memory.clint_base is `0x1000`",
        ),
        (
            "uncached_base",
            "0xc0000000",
            "0",
            "its memory.uncached_base is `none`",
        ),
    ] {
        assert_eq!(check(name, own, &aliased), Ok(()));
        let error = check(name, other, &aliased).unwrap_err();
        assert!(error.starts_with(cause), "{error}");
    }
}

#[test]
fn replacing_and_unused_user_modules_are_reported() {
    let unused = Vec::from_iter((0..22).map(|number| format!("U{number}")));
    let json =
        serde_json::json!({"replacing": ["ALU", "DCache"], "unused": unused, "repeated": []});
    let report = |text: &str| {
        let root = folder(&[("user_modules.json", text)]);
        Vec::from_iter(UserModules::load(root.path()).unwrap().report())
    };
    let [replacing, unused] = &report(&json.to_string())[..] else {
        panic!("two lines");
    };
    assert!(replacing.ends_with("stands in for the core's ALU, DCache"));
    assert!(unused.starts_with("warning") && unused.ends_with("U19 and 2 more"));
    assert!(report("null").is_empty());
}

#[test]
fn other_gateware_is_refused() {
    for (text, cause) in [
        ("{}".to_owned(), "lacks the constant `hartfuzz_version`"),
        (
            r#"{"constants":{"hartfuzz_version":9}}"#.to_owned(),
            "version 9, not 1",
        ),
        (CSV.replace("memory_region", "#"), "lacks the memory region"),
        (
            CSV.to_owned() + &CSV.replace("harts,2", "harts,4"),
            "`hartfuzz_harts` two values",
        ),
        (
            CSV.to_owned() + "constant,hartfuzz_plic_base,1.2E+08",
            "`hartfuzz_plic_base` is `1.2e+08`",
        ),
        (CSV.replace("32768", "3000"), "not a power of two"),
        (
            CSV.replace("harts,2", "harts,two"),
            "`hartfuzz_harts` is `two`",
        ),
    ] {
        let error = Description::parse(&text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_cache_entry_is_made_once_and_a_failure_leaves_nothing() {
    let root = folder(&[]);
    let entry = root.path().join("kind/key");
    let failed = cache::fill_once(&entry, &mut |_| {}, |_| {
        fs::write(entry.join("torn"), "").unwrap();
        Err(SocError::Rtl(RtlError::NoVerilog))
    });
    assert!(failed.is_err());
    let fill = |name: String| {
        let make = |_: &mut dyn FnMut(&str)| {
            fs::write(entry.join(name), "").map_err(SocError::cache(&entry))
        };
        cache::fill_once(&entry, &mut |_| {}, make).unwrap();
    };
    std::thread::scope(|scope| {
        for index in 0..8 {
            scope.spawn(move || fill(format!("made-by-{index}")));
        }
    });
    let files = file_list::files_in(&entry);
    assert_eq!(files.len(), 2, "one maker and the marker: {files:?}");
}
