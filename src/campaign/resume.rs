//! Which options a resumed campaign keeps, and which it may change.
//!
//! A campaign's counts are about one core. So how long and how it is tested may change, and what is
//! tested may not, unless nothing has run yet.

use std::{collections::BTreeSet, path::Path};

use super::{checkpoint::Checkpoint, error::CampaignError, request::CampaignRequest};
use crate::{
    backend::{CoreOptions, TargetName},
    finding::TargetSetup,
    profile::{Feature, Profile},
};

/// Fills in the options that the command line does not give from the campaign that is resumed.
pub fn inherit(request: &mut CampaignRequest, stored: &Checkpoint) -> Result<(), CampaignError> {
    let (setup, settings) = (&stored.setup, &stored.settings);
    if request.targets.is_empty() {
        // The checkpoint may come from someone else, so a command or board address in it is used
        // only if the user passes `--target` again.
        let target = setup.target.parse::<TargetName>().ok();
        let Some(target) = target.filter(|target| target.capabilities().safe_from_untrusted_file)
        else {
            let target = setup.target.clone();
            return Err(CampaignError::NeedsTarget { target });
        };
        request.targets.push(target);
    }
    match &request.profile_source {
        None => request.profile = setup.soc.clone(),
        // A campaign goes on with the generator that it began with.
        Some(source) if request.profile.generator != setup.soc.generator => {
            request.profile = Profile::load_for_generator(source, setup.soc.generator)
                .map_err(|cause| CampaignError::Profile(cause.into()))?;
        }
        Some(_) => {}
    }
    if request.no_errata {
        request.profile.errata.clear();
    }
    if !request.core.is_modified() {
        request.core = CoreOptions {
            instruments: request.core.instruments,
            ..CoreOptions::from_setup(setup)
        };
    }
    // A new `--programs` or `--time` replaces both old limits, which have often been reached.
    if request.programs.is_none() && request.time.is_none() {
        (request.programs, request.time) = (settings.programs, settings.time);
    }
    (request.seed, request.shard) = (Some(settings.seed), Some(settings.shard));
    request.runs = request.runs.or(settings.runs);
    request.snapshots = request.snapshots.or(Some(settings.snapshots));
    request.stop_on_finding = request.stop_on_finding.or(Some(settings.stop_on_finding));
    request.feedback &= settings.feedback;
    let rtl_coverage = &stored.summary.stats.rtl_coverage;
    request.core.instruments.assertions |= setup.assertions;
    request.core.instruments.coverage |= rtl_coverage.hit_and_total().is_some();
    Ok(())
}

/// The planted faults, whatever their order on the command line.
pub fn faults(setup: &TargetSetup) -> BTreeSet<&str> {
    setup
        .fault
        .iter()
        .flat_map(|names| names.split(','))
        .collect()
}

/// Whether two profiles test a core alike. Keys such as `coherent_dma` count only if programs
/// use them, so that a campaign of generator 1 resumes on today's built-in profiles.
pub fn is_same_profile(one: &Profile, other: &Profile) -> bool {
    let without_unused_keys = |profile: &Profile| {
        let mut used = profile.clone();
        used.memory.coherent_dma &= profile.weight(Feature::Dma) > 0.0;
        used.memory.boot_is_io &=
            used.memory.coherent_dma || profile.weight(Feature::DeviceAccesses) > 0.0;
        if let Some(exec) = &mut used.exec {
            exec.spare_bytes = None;
        }
        if profile.generator == 1 {
            used.choices = used.choices.for_generator_revision_1();
            // Revision 1 never writes `minstret`.
            used.errata
                .retain(|erratum| erratum.name != "minstret-write-differs");
        }
        used
    };
    one == other || without_unused_keys(one) == without_unused_keys(other)
}

/// Refuses to resume if the profile, the kind of target, the faults or `--assertions` have changed.
/// [`check_rtl`] does the same for the RTL, once it is built.
pub fn check_options(
    file: &Path,
    stored: &Checkpoint,
    wanted: &Checkpoint,
) -> Result<(), CampaignError> {
    // A campaign may move between a simulator and boards, but not between those and the model.
    let is_real_core = |setup: &TargetSetup| {
        let target = setup.target.parse::<TargetName>().ok();
        target.is_none_or(|target| target.capabilities().real_core)
    };
    let (then, now) = (&stored.setup, &wanted.setup);
    let changes = [
        ("the profile", !is_same_profile(&then.soc, &now.soc)),
        ("the target", is_real_core(then) != is_real_core(now)),
        ("the planted fault", faults(then) != faults(now)),
        ("--assertions", then.assertions != now.assertions),
    ];
    match changes.into_iter().find(|&(_, differs)| differs) {
        Some((what, _)) => refuse_change(what, file, stored),
        None => Ok(()),
    }
}

/// Refuses to resume if the RTL that was just built differs from the stored campaign's.
pub fn check_rtl(
    file: &Path,
    stored: &Checkpoint,
    built: &Checkpoint,
) -> Result<(), CampaignError> {
    match stored.setup.rtl_hash == built.setup.rtl_hash {
        true => Ok(()),
        false => refuse_change("the RTL", file, stored),
    }
}

/// An error that `what` has changed, unless the stored campaign has run no program yet.
fn refuse_change(
    what: &'static str,
    file: &Path,
    stored: &Checkpoint,
) -> Result<(), CampaignError> {
    let file = file.to_owned();
    match stored.summary.programs {
        0 => Ok(()),
        _ => Err(CampaignError::Changed { what, file }),
    }
}
