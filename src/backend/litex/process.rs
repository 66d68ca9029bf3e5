//! The process of a Verilator simulator.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStderr, Command},
    task::JoinHandle,
    time::timeout,
};

use super::error::LitexError;
use crate::{
    link::{EtherboneUdp, UdpSettings},
    process::ProcessGroup,
};

/// The UDP settings for a simulator. Loopback loses no packet with this window size, and the
/// simulator's exit is detected directly. So the timeouts, four minutes in all, matter only if the
/// simulator is suspended or stuck.
const LINK_SETTINGS: UdpSettings = UdpSettings {
    depth: 255,
    window: 16,
    timeout: Duration::from_secs(10),
    attempts: 24,
    is_liteeth: false,
};
/// How long to wait for the simulator's exit status after its link breaks. A dying process closes
/// its socket a moment before its status is available.
const EXIT_STATUS_WAIT: Duration = Duration::from_secs(2);
/// How many bytes from the end of the simulator's stderr are kept for an error message.
const KEPT_OUTPUT_BYTES: usize = 2000;

/// The child process of a running Verilator simulator.
pub struct SimProcess {
    /// The simulator's executable.
    path: PathBuf,
    pub(super) child: Child,
    /// Kills the simulator when hartfuzz ends. It also shields the simulator from Ctrl-C, so that
    /// hartfuzz can finish the run in progress.
    _group: ProcessGroup,
    /// The task that collects the end of the simulator's stderr.
    output: Option<JoinHandle<Vec<u8>>>,
}

impl SimProcess {
    /// Starts the executable `path`, and opens an Etherbone link to it.
    pub async fn start(
        path: &Path,
        arguments: &[String],
    ) -> Result<(SimProcess, EtherboneUdp), LitexError> {
        let cannot_start = |cause| LitexError::Start {
            path: path.to_owned(),
            cause,
        };
        tracing::info!("starting {} {}", path.display(), arguments.join(" "));
        let group = ProcessGroup::new().map_err(cannot_start)?;
        let mut command = Command::new(path);
        group.add(command.as_std_mut());
        let mut child = command
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(cannot_start)?;
        let stdout = child.stdout.take().expect("stdout is piped");
        let mut simulator = SimProcess {
            path: path.to_owned(),
            _group: group,
            output: child
                .stderr
                .take()
                .map(|pipe| tokio::spawn(read_tail(pipe))),
            child,
        };
        let connect = async {
            let mut line = String::new();
            let read = BufReader::new(stdout).read_line(&mut line).await;
            let port = read
                .and_then(|_| {
                    line.trim()
                        .parse()
                        .map_err(|_| io::Error::other("it named no port"))
                })
                .map_err(cannot_start)?;
            let on_loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
            Ok(EtherboneUdp::connect(on_loopback(0), on_loopback(port), LINK_SETTINGS).await?)
        };
        let link = simulator.supervise(connect).await?;
        Ok((simulator, link))
    }

    /// Awaits `work`. If the simulator dies meanwhile, the error is its death, not the broken link.
    pub async fn supervise<T>(
        &mut self,
        work: impl Future<Output = Result<T, LitexError>>,
    ) -> Result<T, LitexError> {
        let result = tokio::select! {
            result = work => result,
            Ok(status) = self.child.wait() => return Err(self.died(status).await),
        };
        if let Err(LitexError::Link(_) | LitexError::Start { .. }) = result
            && let Ok(Ok(status)) = timeout(EXIT_STATUS_WAIT, self.child.wait()).await
        {
            return Err(self.died(status).await);
        }
        result
    }

    /// Builds the error for a simulator that has exited, with the end of its stderr.
    async fn died(&mut self, status: ExitStatus) -> LitexError {
        let output = match self.output.take() {
            Some(task) => timeout(EXIT_STATUS_WAIT, task)
                .await
                .ok()
                .and_then(Result::ok),
            None => None,
        };
        let output = output.unwrap_or_default();
        LitexError::Died {
            path: self.path.clone(),
            status,
            output: String::from_utf8_lossy(&output)
                .lines()
                .flat_map(|line| ["\n  ", line])
                .collect(),
        }
    }
}

/// Drains the simulator's stderr, so that RTL which prints never blocks. Returns the last bytes.
async fn read_tail(mut pipe: ChildStderr) -> Vec<u8> {
    let (mut kept, mut chunk) = (Vec::new(), [0; 4096]);
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        kept.extend_from_slice(&chunk[..length]);
        kept.drain(..kept.len().saturating_sub(KEPT_OUTPUT_BYTES));
    }
    kept
}
