//! The simulator's process.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStderr, ChildStdin, Command},
    task::JoinHandle,
    time::timeout,
};

use super::LitexError;
use crate::link::{EtherboneUdp, UdpSettings};

/// Loopback loses nothing within this window, and death is seen directly. So the timeouts, which
/// add up to four minutes, matter only for a simulator that is stopped or stuck.
const LINK: UdpSettings = UdpSettings {
    depth: 255,
    window: 16,
    timeout: Duration::from_secs(10),
    attempts: 24,
    is_liteeth: false,
};
/// A dying process closes its socket a moment before its status is there.
const LAST_BREATH: Duration = Duration::from_secs(2);
const KEPT_OUTPUT_BYTES: usize = 2000;

pub struct Simulator {
    path: PathBuf,
    pub(super) child: Child,
    /// The simulator exits when this closes, so also when the host is killed.
    _lifeline: Option<ChildStdin>,
    output: Option<JoinHandle<Vec<u8>>>,
}

impl Simulator {
    pub async fn start(
        path: &Path,
        arguments: &[String],
    ) -> Result<(Simulator, EtherboneUdp), LitexError> {
        let cannot_start = |cause| LitexError::Start {
            path: path.to_owned(),
            cause,
        };
        let mut child = Command::new(path)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // Out of the reach of the terminal's Ctrl-C, so that the host can finish its run.
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .map_err(cannot_start)?;
        let stdout = child.stdout.take().expect("stdout is piped");
        let mut simulator = Simulator {
            path: path.to_owned(),
            _lifeline: child.stdin.take(),
            output: child.stderr.take().map(|pipe| tokio::spawn(tail(pipe))),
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
            Ok(EtherboneUdp::connect(on_loopback(0), on_loopback(port), LINK).await?)
        };
        let link = simulator.watch(connect).await?;
        Ok((simulator, link))
    }

    /// Does `work`, but reports the simulator's death in place of whatever that does to it.
    pub async fn watch<T>(
        &mut self,
        work: impl Future<Output = Result<T, LitexError>>,
    ) -> Result<T, LitexError> {
        let result = tokio::select! {
            result = work => result,
            Ok(status) = self.child.wait() => return Err(self.died(status).await),
        };
        if let Err(LitexError::Link(_) | LitexError::Start { .. }) = result
            && let Ok(Ok(status)) = timeout(LAST_BREATH, self.child.wait()).await
        {
            return Err(self.died(status).await);
        }
        result
    }

    async fn died(&mut self, status: ExitStatus) -> LitexError {
        let output = match self.output.take() {
            Some(task) => timeout(LAST_BREATH, task).await.ok().and_then(Result::ok),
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

/// Drains the pipe, so that RTL which prints never blocks, and gives the end of what came.
async fn tail(mut pipe: ChildStderr) -> Vec<u8> {
    let (mut kept, mut chunk) = (Vec::new(), [0; 4096]);
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        kept.extend_from_slice(&chunk[..length]);
        kept.drain(..kept.len().saturating_sub(KEPT_OUTPUT_BYTES));
    }
    kept
}
