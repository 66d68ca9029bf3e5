//! A campaign as a Slurm array, with one shard for each task.

use std::{
    env, io,
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
};

use crate::{finding::find_folders, process::terminate_with_parent};

#[derive(Debug, thiserror::Error)]
pub enum SlurmError {
    /// The path of the running hartfuzz executable cannot be found.
    #[error(transparent)]
    OwnPath(io::Error),
    /// `sbatch` cannot be started.
    #[error("cannot run `sbatch`; is this a machine of a Slurm cluster?: {0}")]
    Start(io::Error),
    #[error("sbatch failed ({status}); any logs are in {}", out.display())]
    Failed { status: ExitStatus, out: PathBuf },
}

/// A campaign as a Slurm job array, with one task for each shard.
pub struct JobArray<'a> {
    /// The number of shards, and so of tasks.
    pub shards: u32,
    pub cpus_per_task: u16,
    pub seed: u64,
    /// The options of `fuzz` for each task, without `--shard`.
    pub fuzz_options: Vec<String>,
    /// The folder for findings and logs.
    pub out: &'a Path,
}

impl JobArray<'_> {
    /// The batch script. The user's options are one quoted command, and none is in an `#SBATCH`
    /// line.
    pub fn script(&self) -> Result<String, SlurmError> {
        let program = env::current_exe().map_err(SlurmError::OwnPath)?;
        let mut words = vec![program.to_string_lossy().into_owned(), "fuzz".to_owned()];
        words.extend_from_slice(&self.fuzz_options);
        let (command, shards, cpus) = (shell_words::join(words), self.shards, self.cpus_per_task);
        Ok(format!(
            "#!/bin/sh\n#SBATCH --job-name=hartfuzz\n#SBATCH --array=0-{last}\n#SBATCH --cpus-per-task={cpus}\n\
             #SBATCH --requeue\n#SBATCH --open-mode=append\n\
             exec {command} --shard \"$SLURM_ARRAY_TASK_ID/{shards}\"\n",
            last = shards - 1
        ))
    }

    /// Submits the file `script`. The result tells whether the tasks made findings, which is known
    /// only with `wait`.
    pub fn submit(
        &self,
        script: &Path,
        sbatch_options: &[String],
        wait: bool,
    ) -> Result<bool, SlurmError> {
        let (logs, seed) = (self.out.to_string_lossy().replace('%', "%%"), self.seed);
        let mut sbatch = Command::new("sbatch");
        sbatch
            .arg(format!("--output={logs}/slurm-{seed}-%a.log"))
            .args(wait.then_some("--wait"))
            .args(sbatch_options)
            .arg(script);
        terminate_with_parent(&mut sbatch);
        tracing::info!("running {sbatch:?}");
        let status = sbatch.status().map_err(SlurmError::Start)?;
        // With --wait, sbatch exits with the highest status of the tasks. Status 1 may mean
        // findings or a failure of sbatch itself, so look for stored findings.
        match status.code() {
            Some(0) => Ok(false),
            Some(1) if wait && find_folders(self.out).is_ok() => Ok(true),
            _ => Err(SlurmError::Failed {
                status,
                out: self.out.to_owned(),
            }),
        }
    }
}
