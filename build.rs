//! Builds the Etherbone codec, and binds the C headers that the host shares with the firmware,
//! the gateware and the simulator.

use std::{env, error::Error, path::PathBuf};

use bindgen::callbacks::{ItemInfo, ParseCallbacks};

/// Drops `HF_` from the names of the constants.
#[derive(Debug)]
struct WithoutPrefix;

impl ParseCallbacks for WithoutPrefix {
    fn item_name(&self, item: ItemInfo) -> Option<String> {
        item.name.strip_prefix("HF_").map(str::to_owned)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    bindgen::builder()
        .header("firmware/layout.h")
        .parse_callbacks(Box::new(bindgen::CargoCallbacks::new()))
        .generate()?
        .write_to_file(out.join("layout.rs"))?;

    bindgen::builder()
        .header("gateware/registers.h")
        .parse_callbacks(Box::new(WithoutPrefix))
        .generate()?
        .write_to_file(out.join("registers.rs"))?;

    bindgen::builder()
        .header("litex-soc/etherbone/etherbone.h")
        .allowlist_item("(eb|EB)_.*")
        .prepend_enum_name(false)
        .generate()?
        .write_to_file(out.join("etherbone.rs"))?;
    cc::Build::new()
        .file("litex-soc/etherbone/etherbone.c")
        .std("c99")
        .try_compile("etherbone")?;

    // The binary embeds these paths. Have Cargo watch them, because `include_dir!` cannot tell
    // Cargo about a new file.
    for part in ["boards.toml", "etherbone", "faults", "hartfuzz_soc", "sim"] {
        println!("cargo::rerun-if-changed=litex-soc/{part}");
    }
    println!("cargo::rerun-if-changed=gateware");
    println!("cargo::rerun-if-changed=profiles");
    Ok(())
}
