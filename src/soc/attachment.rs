//! The part of a build request that tells `hartfuzz_soc/attach` how to wire a CPU.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Serialize;

use super::{error::SocError, rtl::UserRtl};
use crate::profile::{CpuOption, Litex, PortSetting, ReadBack};

/// How to wire a CPU into the SoC: the keys of the profile's [`Litex`] table, with the sources
/// split into files, folders and packaged sources. Each field is documented there.
#[derive(Debug, Default, Serialize)]
pub struct Attachment {
    /// LiteX's own command-line flags for the CPU class.
    flags: Vec<String>,
    cpu_folder: Option<PathBuf>,
    /// The name of the CPU's top module.
    top: Option<String>,
    cluster: Option<PathBuf>,
    sources: UserRtl,
    source_folders: Vec<PathBuf>,
    packaged_sources: Vec<PathBuf>,
    defines: Vec<String>,
    /// The values for the parameters of the top module.
    parameters: BTreeMap<String, CpuOption>,
    /// What each named port of the top module is tied to, or stands for.
    ports: BTreeMap<String, PortSetting>,
    /// Whether the CPU is a single core that the SoC instantiates once for each hart.
    copy_per_hart: bool,
    memory_width: Option<u32>,
    reset_vector: Option<u64>,
    /// The cycles for which the CPU's reset must be held.
    reset_cycles: Option<u32>,
    boot_address: Option<u64>,
    /// The distance in bytes between the harts' CLINTs, if each hart has its own.
    clint_stride: Option<u64>,
    /// How the host reads results that are still in the CPU's caches.
    read_back: Option<ReadBack>,
    /// False keeps the CPU's debug module from being used.
    debug: Option<bool>,
}

impl Attachment {
    pub fn new(litex: &Litex, clint_stride: Option<u64>) -> Result<Attachment, SocError> {
        let litex = litex.clone();
        let sources = litex.sources.into_iter();
        let (packaged_sources, own): (_, Vec<_>) = sources.partition(|p| Litex::is_packaged(p));
        let (source_folders, files): (_, Vec<_>) = own.into_iter().partition(|p| p.is_dir());
        Ok(Attachment {
            flags: litex.flags,
            cpu_folder: litex.cpu_folder,
            top: litex.top,
            cluster: litex.cluster,
            sources: UserRtl::read(&files).map_err(SocError::Sources)?,
            source_folders,
            packaged_sources,
            defines: litex.defines,
            parameters: litex.parameters,
            ports: litex.ports,
            copy_per_hart: litex.copy_per_hart,
            memory_width: litex.memory_width,
            reset_vector: litex.reset_vector,
            reset_cycles: litex.reset_cycles,
            boot_address: litex.boot_address,
            clint_stride,
            read_back: litex.read_back,
            debug: litex.debug,
        })
    }
}
