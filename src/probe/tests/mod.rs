mod legal_cores;
mod merging;
mod quirks;
mod quirky_core;

use async_trait::async_trait;

use super::{Completion, Draft, complete};
use crate::{
    backend::{Backend, BackendError, BackendLauncher, Snapshots, model::Model},
    generate::Generator,
    profile::Profile,
    runner::{RunStats, Runner},
};

/// The `[memory]` table of the tests' profiles, as TOML.
const MEMORY: &str =
    "[memory]\nram_base = 0x8000_0000\nram_size = '256K'\nclint_base = 0x200_0000\n";

/// Starts the same core whatever the profile says, as hardware does.
struct FixedCore<F>(F);

#[async_trait(?Send)]
impl<F: Fn() -> Box<dyn Backend> + Send + Sync> BackendLauncher for FixedCore<F> {
    async fn start(&self, _: &Profile) -> Result<Box<dyn Backend>, BackendError> {
        Ok(self.0())
    }
}

/// A launcher of the model that behaves as `core`, whatever profile it is started with.
fn model_of(core: &Profile) -> impl BackendLauncher {
    FixedCore(|| Box::new(Model::new(core)) as Box<dyn Backend>)
}

/// Completes the profile `text` by probing `core`.
async fn probe(text: &str, core: &dyn BackendLauncher) -> Completion {
    let draft = Draft::parse(text, "core.toml").unwrap();
    complete(&draft, core).await.unwrap()
}

/// The summary of the first finding or error in the first `programs` programs, if any.
async fn first_finding(
    profile: &Profile,
    core: &dyn BackendLauncher,
    programs: u64,
) -> Option<String> {
    let generator = Generator::new(profile).unwrap();
    let mut runner = Runner::new(core.start(profile).await.unwrap(), profile);
    for index in 0..programs {
        let plan = runner.plan(generator.program(7, index).0, 1, Snapshots::End, Some(1));
        match runner.run(&plan, None, &mut RunStats::default()).await {
            Ok(None) => {}
            Ok(Some(finding)) => return Some(finding.diagnosis.summary),
            Err(error) => return Some(error.to_string()),
        }
    }
    None
}

/// How many programs are run on a learned profile. `HARTFUZZ_TEST_SLOW=1` raises the number.
fn programs() -> u64 {
    match std::env::var_os("HARTFUZZ_TEST_SLOW") {
        Some(_) => 25,
        None => 2,
    }
}
