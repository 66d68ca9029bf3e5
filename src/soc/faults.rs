//! The bugs that can be planted in the core's Verilog: one file each in `litex-soc/faults/`.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/litex-soc/faults");

/// A bug that can be planted in a core's Verilog, as its TOML file describes it.
#[derive(Debug, Deserialize, Serialize)]
pub struct Fault {
    /// The name of the fault's file, without `.toml`.
    #[serde(skip_deserializing)]
    pub name: &'static str,
    /// What the fault does. This field, `area` and `rare` are not passed to the build, so that
    /// editing them causes no rebuild.
    #[serde(skip_serializing)]
    pub description: String,
    /// The part of the core that the fault is in.
    #[serde(skip_serializing)]
    pub area: String,
    /// Whether the fault needs a certain cache set, size or value, or a coincidence of events.
    #[serde(skip_serializing)]
    pub rare: bool,
    /// The `litex.cpu` that the fault applies to.
    pub cpu: String,
    /// The edits to the Verilog, which `hartfuzz_soc/rtl.py` applies.
    patch: Vec<toml::Table>,
}

/// All planted faults, in the order of their names.
pub fn faults() -> &'static [Fault] {
    static FAULTS: LazyLock<Vec<Fault>> = LazyLock::new(|| {
        let parse = |file: &'static include_dir::File| {
            let name = file.path().to_str()?.strip_suffix(".toml")?;
            let fault = toml::from_slice(file.contents()).expect("built-in faults are valid");
            Some(Fault { name, ..fault })
        };
        let mut faults: Vec<Fault> = FILES.files().filter_map(parse).collect();
        faults.sort_by_key(|fault| fault.name);
        faults
    });
    &FAULTS
}
