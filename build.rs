//! Binds the C headers that the host shares with the firmware and the simulator.

use std::{env, error::Error, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    bindgen::builder()
        .header("firmware/layout.h")
        .parse_callbacks(Box::new(bindgen::CargoCallbacks::new()))
        .generate()?
        .write_to_file(out.join("layout.rs"))?;
    Ok(())
}
