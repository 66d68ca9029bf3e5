//! Runs snippets on the core, and recovers if one of them hangs it or crashes its simulator.

use super::{
    answer::{Answer, Snippet},
    error::{ProbeError, Result},
    facts::Facts,
    frame::{Frame, MAX_SNIPPETS},
};
use crate::{
    backend::{BackendError, BackendLauncher, Snapshots},
    profile::Profile,
    runner::Runner,
};

/// Runs the experiments' snippets on a target, and holds what they have shown.
pub struct Prober<'a> {
    /// Starts an instance of the target, such as a simulator.
    launcher: &'a dyn BackendLauncher,
    /// The backend's runner. `None` until a run needs it.
    runner: Option<Runner>,
    /// The user's profile, with which the backend runs.
    stated: Profile,
    /// Whether the target counts cycles, so that times mean something.
    has_clock: bool,
    /// What the experiments have learnt so far.
    pub facts: Facts,
    /// The settings of the code that runs around each snippet.
    pub frame: Frame,
    /// The timing seed of the next runs. Zero, the default, adds no stalls.
    pub timing_seed: u32,
}

impl<'a> Prober<'a> {
    pub fn new(launcher: &'a dyn BackendLauncher, stated: Profile, facts: Facts) -> Self {
        Self {
            runner: None,
            launcher,
            stated,
            has_clock: false,
            facts,
            frame: Frame::default(),
            timing_seed: 0,
        }
    }

    /// Stops the backend, so that the next run starts a new one with the profile `stated`. The old
    /// one must go first, since two cannot share a serial port.
    pub fn restart(&mut self, stated: Profile) {
        (self.runner, self.stated) = (None, stated);
    }

    /// What the experiments have shown so far.
    pub fn known(&self) -> &Profile {
        self.facts.profile()
    }

    /// The user's profile, as opposed to what the experiments have shown.
    pub fn stated(&self) -> &Profile {
        &self.stated
    }

    /// Whether the target counts cycles, so that times mean something.
    pub fn has_clock(&self) -> bool {
        self.has_clock
    }

    /// Runs a snippet on hart 0.
    pub async fn ask(&mut self, snippet: impl Into<Snippet>) -> Result<Answer> {
        Ok(self.run_or_recover(&[snippet.into()], 1).await?[0])
    }

    /// Runs each snippet on hart 0, many to a run. Those that leave no record run again alone.
    pub async fn ask_each<S: Into<Snippet>>(
        &mut self,
        snippets: impl IntoIterator<Item = S>,
    ) -> Result<Vec<Answer>> {
        let snippets: Vec<Snippet> = snippets.into_iter().map(Into::into).collect();
        let mut answers = Vec::new();
        for batch in snippets.chunks(MAX_SNIPPETS) {
            for (snippet, answer) in batch.iter().zip(self.run_or_recover(batch, 1).await?) {
                answers.push(match answer.hung() && batch.len() > 1 {
                    true => self.ask(snippet.clone()).await?,
                    false => answer,
                });
            }
        }
        Ok(answers)
    }

    /// Runs a snippet on all harts at once, and gives the answer of each.
    pub async fn ask_all_harts(&mut self, snippet: impl Into<Snippet>) -> Result<Vec<Answer>> {
        let harts = self.known().harts;
        self.run_or_recover(&[snippet.into()], harts).await
    }

    /// Runs the snippets. If the backend fails but a new one runs an empty program, the snippets
    /// caused the failure, and count as hung.
    async fn run_or_recover(&mut self, snippets: &[Snippet], harts: usize) -> Result<Vec<Answer>> {
        match self.run(snippets, harts).await {
            Err(ProbeError::Backend(error @ BackendError::Failed(_))) => {
                tracing::info!("an experiment stopped the target: {error}");
                self.runner = None;
                self.run(&[], 0).await?;
                Ok(vec![Answer::default(); snippets.len() * harts])
            }
            result => result,
        }
    }

    /// Does one run, and returns the answers of hart 0, then those of hart 1, and so on.
    pub async fn run(&mut self, snippets: &[Snippet], harts: usize) -> Result<Vec<Answer>> {
        let linked = self.frame.link(self.facts.profile(), snippets, harts)?;
        let runner = match &mut self.runner {
            Some(runner) => runner,
            none => none.insert(Runner::new(
                self.launcher.start(&self.stated).await?,
                &self.stated,
            )),
        };
        let run = runner.run_image(&linked.image, self.timing_seed, Snapshots::End);
        let seen = run.await?;
        self.has_clock = seen.test_cycles > 0;
        let mut answers = Vec::new();
        for hart in 0..harts {
            for (index, snippet) in snippets.iter().enumerate() {
                let answer = linked.answer(&seen, hart, index);
                tracing::debug!("hart {hart}: {}: {answer:x?}", snippet.code);
                answers.push(answer);
            }
        }
        Ok(answers)
    }
}
