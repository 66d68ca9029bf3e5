//! The Python, C and C++ that this binary carries, so that it needs no checkout.

use std::{fs, io, path::Path};

use include_dir::{Dir, File, include_dir};

use super::{cache::Key, faults};

static FOLDERS: [(&str, Dir); 4] = [
    ("gateware", include_dir!("$CARGO_MANIFEST_DIR/gateware")),
    (
        "hartfuzz_soc",
        include_dir!("$CARGO_MANIFEST_DIR/litex-soc/hartfuzz_soc"),
    ),
    ("sim", include_dir!("$CARGO_MANIFEST_DIR/litex-soc/sim")),
    (
        "etherbone",
        include_dir!("$CARGO_MANIFEST_DIR/litex-soc/etherbone"),
    ),
];

pub const REQUIREMENTS: &str = include_str!("../../litex-soc/requirements.txt");

/// Each source with its folder. Editors' and interpreters' droppings are left out.
fn files() -> impl Iterator<Item = (&'static str, &'static File<'static>)> {
    let is_source = |file: &&File| {
        let extension = file.path().extension().and_then(|text| text.to_str());
        matches!(extension, Some("py" | "c" | "cpp" | "h"))
    };
    FOLDERS
        .iter()
        .flat_map(move |(name, dir)| dir.files().filter(is_source).map(|file| (*name, file)))
}

fn faults_json() -> String {
    serde_json::json!(faults()).to_string()
}

pub fn digest() -> String {
    let mut key = Key::default().with(REQUIREMENTS).with(faults_json());
    for (folder, file) in files() {
        key.add(folder);
        key.add(file.path().as_os_str().as_encoded_bytes());
        key.add(file.contents());
    }
    key.finish()
}

pub fn extract(root: &Path) -> io::Result<()> {
    for (folder, file) in files() {
        fs::create_dir_all(root.join(folder))?;
        fs::write(root.join(folder).join(file.path()), file.contents())?;
    }
    fs::write(root.join("faults.json"), faults_json())?;
    fs::write(root.join("requirements.txt"), REQUIREMENTS)
}
