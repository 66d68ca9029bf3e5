//! Prepares a job for upload: places its program and script in one of the SoC's two banks of RAM,
//! and checks that they fit.

use std::ops::Range;

use super::{
    error::FitError,
    firmware::Firmware,
    packed_logs::Packing,
    script::{Bank, Script},
    upload::Upload,
};
use crate::{
    backend::job::{Job, Snapshots},
    debug::Debugger,
    link::LinkGuard,
    profile::Profile,
    program::{Image, RerunFilter, Segment, elf::Executable, layout},
    soc::{
        DebugKind, Description,
        registers::{LABEL_BITS, words},
    },
};

/// A job that is laid out for a bank of RAM, and may be partly uploaded.
pub struct StagedJob {
    /// The job's image, filter, snapshot mode and `warm_instructions`, which together determine the
    /// bytes to upload.
    source: (Image, Option<RerunFilter>, Snapshots, Option<u64>),
    pub upload: Upload,
    /// The contents of the monitor (boot) memory, if the host writes them. Empty if the script
    /// copies them.
    pub monitor: Vec<u32>,
    pub debugger: Debugger,
    /// The layout for compressing the job's logs. `None` if they are sent uncompressed.
    pub packing: Option<Packing>,
}

impl StagedJob {
    pub fn new(
        job: &Job,
        bank: Bank,
        soc: &Description,
        profile: &Profile,
        link: &LinkGuard,
    ) -> Result<Self, FitError> {
        let firmware = Firmware::new(soc, profile, job)?;
        let mut monitor: Vec<_> = words(&firmware.monitor).collect();
        let copied_by_script = match link.is_lossless() {
            true => Vec::new(),
            false => std::mem::take(&mut monitor),
        };
        let salt = link.sequence();
        let may_pack = soc.packs_logs && !link.is_lossless();
        let script = Script::new(soc, bank, job, &firmware, &copied_by_script, salt, may_pack);
        check_fit(job, soc, bank.script_area(), &script)?;
        let ram = u64::from(soc.ram_base);
        let segments = job.image.segments.iter().map(|s| (s.address, &s.bytes));
        let parts = segments
            .chain([(ram + layout::EXIT_OFFSET, &firmware.exit)])
            .map(|(address, bytes)| (address, words(bytes).collect()))
            .chain([(bank.script_area().start, script.words)]);
        Ok(Self {
            source: (
                job.image.clone(),
                job.filter.cloned(),
                job.snapshots,
                job.warm_instructions,
            ),
            upload: Upload::new(bank, soc.slowdown > 1, parts),
            monitor,
            debugger: firmware.debugger,
            packing: script.packing,
        })
    }

    /// Whether `job` needs the same bytes uploaded as this staged job.
    pub fn matches(&self, job: &Job) -> bool {
        let (image, filter, snapshots, warm_instructions) = &self.source;
        (image, filter.as_ref(), *snapshots) == (job.image, job.filter, job.snapshots)
            && *warm_instructions == job.warm_instructions
    }
}

/// Checks that the job fits the SoC. An image may come from a file, so its addresses are checked
/// too: they must not reach the gateware's registers or the other bank.
fn check_fit(
    job: &Job,
    soc: &Description,
    script_area: Range<u64>,
    script: &Script,
) -> Result<(), FitError> {
    let ram = u64::from(soc.ram_base)..script_area.start;
    let segments = job.image.segments.iter();
    let outside = segments
        .map(|s| s.address..s.address.saturating_add(s.bytes.len() as u64))
        .chain(job.image.results.iter().cloned())
        .find(|r| {
            r.start < ram.start || r.end < r.start || ram.end < r.end || (r.start | r.end) % 8 != 0
        });
    if let Some(range) = outside {
        return Err(FitError::OutsideRam { range, ram });
    }
    let logs = job.filter.map_or(&[][..], |filter| &filter.logs);
    if logs.len() > 1 << LABEL_BITS
        || logs.iter().any(|log| log.bytes() >= soc.log_size as usize)
        || 4 * script.words.len() as u64 > script_area.end - script_area.start
    {
        return Err(FitError::TooLongForReruns);
    }
    if job.snapshots == Snapshots::Block && soc.debug == DebugKind::None {
        return Err(FitError::NoDebugBus);
    }
    Ok(())
}

/// Lays an ELF out in `bank`, with a script that starts it. The script also clears long ranges of
/// zeros, which saves uploading them over a slow link.
pub fn stage_executable(
    executable: &Executable,
    bank: Bank,
    soc: &Description,
    profile: &Profile,
) -> Result<Upload, FitError> {
    /// Segments are split into chunks of this size. A chunk of only zeros is cleared on chip
    /// instead of being uploaded.
    const CHUNK_BYTES: u64 = 1024;
    let ram = u64::from(soc.ram_base)..bank.script_area().start;
    let loaded = executable.segments.iter().map(Segment::range);
    let mut used = loaded.chain(executable.watched());
    if let Some(range) = used.find(|range| range.start < ram.start || ram.end < range.end) {
        return Err(FitError::OutsideRam { range, ram });
    }
    let (mut parts, mut zeros) = (Vec::new(), Vec::new());
    for segment in &executable.segments {
        let chunks = segment.bytes.chunks(CHUNK_BYTES as usize);
        for (address, bytes) in (segment.address..)
            .step_by(CHUNK_BYTES as usize)
            .zip(chunks)
        {
            match bytes.iter().all(|&byte| byte == 0) {
                true => zeros.push(address..address + bytes.len() as u64),
                false => parts.push((address, words(bytes).collect())),
            }
        }
    }
    let firmware = Firmware::entering_at(soc, profile, executable.entry)?;
    let (monitor, zeros) = (
        Vec::from_iter(words(&firmware.monitor)),
        layout::merged(zeros, 0),
    );
    let script = Script::for_executable(soc, bank, &monitor, &zeros, executable.has_header);
    if 4 * script.words.len() as u64 > bank.script_area().end - ram.end {
        return Err(FitError::TooScattered);
    }
    parts.push((ram.end, script.words));
    Ok(Upload::new(bank, soc.slowdown > 1, parts.into_iter()))
}
