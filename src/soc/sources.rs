//! The Python package that this binary embeds, so that it needs no checkout.

use std::{fs, io, path::Path};

use include_dir::{Dir, include_dir};

use super::{cache::Key, faults::faults};

/// The Python package that builds SoCs, embedded in the executable. Symbolic links in its folder
/// bring in the gateware and the simulators' C and C++.
static PACKAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/litex-soc/hartfuzz_soc");
const PACKAGE_NAME: &str = "hartfuzz_soc";
/// The text of `gateware.py`, which keeps `import gateware` working in users' older scripts.
const GATEWARE_ALIAS: &str = include_str!("../../litex-soc/gateware.py");
/// The text of `requirements.txt`: the Python packages that the build installs.
pub const REQUIREMENTS: &str = include_str!("../../litex-soc/requirements.txt");

/// The source files under `folder`, without the files that editors and Python leave there.
fn files(folder: &'static Dir) -> Vec<&'static include_dir::File<'static>> {
    let is_source = |file: &&include_dir::File| {
        let extension = file.path().extension().and_then(|text| text.to_str());
        matches!(extension, Some("py" | "c" | "cpp" | "h"))
            || file.path() == Path::new("boards.toml")
    };
    let nested = folder.dirs().flat_map(files);
    folder.files().filter(is_source).chain(nested).collect()
}

/// All faults that can be planted, as the JSON that the Python build reads.
fn faults_json() -> String {
    serde_json::to_string(faults()).expect("built-in faults are valid")
}

/// A digest of all that [`extract`] writes.
pub fn digest() -> String {
    let mut key = Key::default()
        .with(REQUIREMENTS)
        .with(GATEWARE_ALIAS)
        .with(faults_json());
    for file in files(&PACKAGE) {
        key.add(file.path().as_os_str().as_encoded_bytes());
        key.add(file.contents());
    }
    key.finish()
}

/// Unpacks the package, so that Python finds it with `root` on its path.
pub fn extract(root: &Path) -> io::Result<()> {
    let package = root.join(PACKAGE_NAME);
    for file in files(&PACKAGE) {
        let path = package.join(file.path());
        fs::create_dir_all(path.parent().unwrap_or(&package))?;
        fs::write(path, file.contents())?;
    }
    fs::write(package.join("faults.json"), faults_json())?;
    fs::write(root.join("gateware.py"), GATEWARE_ALIAS)?;
    fs::write(root.join("requirements.txt"), REQUIREMENTS)
}
