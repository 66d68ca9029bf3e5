//! UARTBone. It has no checksum and no framing, so one lost byte turns all that follows into other
//! commands. Only silence puts it back in step: the SoC gives up on a command after 100 ms.

use std::{io, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::{Instant, timeout},
};
use tokio_serial::{SerialPortBuilderExt, SerialStream};

use super::LinkError;

const WRITE: u8 = 1;
const READ: u8 = 2;

/// Longer than the SoC's timeout. It doubles with each timeout in a row.
const SILENCE: Duration = Duration::from_millis(130);
const MOST_TIMEOUTS: u32 = 6;
/// A command must end well within the SoC's timeout.
const LONGEST_COMMAND: Duration = Duration::from_millis(50);
/// A line that never falls silent is no UARTBone.
const LONGEST_DRAIN: Duration = Duration::from_secs(20);

pub struct UartBone {
    port: SerialStream,
    pub depth: usize,
    byte_time: Duration,
    /// Bytes sent since the last answer, which may still be on their way.
    backlog: u32,
    timeouts: u32,
    waited: Duration,
}

impl UartBone {
    pub async fn open(device: &str, baud: u32) -> Result<Self, LinkError> {
        let port = tokio_serial::new(device, baud).open_native_async();
        let byte_time = Duration::from_secs(10) / baud;
        let words = LONGEST_COMMAND.div_duration_f64(4 * byte_time);
        let mut link = Self {
            port: port.map_err(io::Error::from)?,
            depth: (words as usize).clamp(3, 255),
            byte_time,
            backlog: 0,
            timeouts: 0,
            waited: Duration::ZERO,
        };
        link.fall_silent().await?;
        Ok(link)
    }

    fn patience(&self) -> Duration {
        (SILENCE + self.byte_time * self.backlog) * (1 << self.timeouts)
    }

    /// Sends nothing, and drops what comes, until both ends have been quiet for long enough.
    pub async fn fall_silent(&mut self) -> Result<(), LinkError> {
        let (start, mut dropped) = (Instant::now(), [0; 1024]);
        while let Ok(read) = timeout(self.patience(), self.port.read(&mut dropped)).await {
            if read? == 0 || start.elapsed() > LONGEST_DRAIN {
                return Err(io::Error::other("the line is closed, or never falls silent").into());
            }
        }
        self.backlog = 0;
        Ok(())
    }

    async fn send(
        &mut self,
        command: u8,
        length: usize,
        address: u32,
        words: &[u32],
    ) -> Result<(), LinkError> {
        let mut frame = vec![command, length as u8];
        frame.extend((address / 4).to_be_bytes());
        frame.extend(words.iter().flat_map(|word| word.to_be_bytes()));
        self.backlog += frame.len() as u32;
        let sent = timeout(self.patience() + LONGEST_DRAIN, self.port.write_all(&frame)).await;
        Ok(sent.map_err(io::Error::from)??)
    }

    pub async fn write(&mut self, address: u32, words: &[u32]) -> Result<(), LinkError> {
        self.send(WRITE, words.len(), address, words).await
    }

    /// After a timeout, the remaining words are zero.
    pub async fn read(&mut self, addresses: &[u32]) -> Result<Vec<u32>, LinkError> {
        let mut bytes = vec![0; 4 * addresses.len()];
        let mut rest = &mut bytes[..];
        let depth = self.depth;
        let runs = addresses.chunk_by(|a, b| a.wrapping_add(4) == *b);
        // The SoC hears nothing while it answers, so each request waits for the last.
        for run in runs.flat_map(|run| run.chunks(depth)) {
            let answer;
            (answer, rest) = rest.split_at_mut(4 * run.len());
            self.send(READ, run.len(), run[0], &[]).await?;
            if !self.receive(answer).await? {
                break;
            }
        }
        let words = bytes.as_chunks().0.iter().copied();
        Ok(words.map(u32::from_be_bytes).collect())
    }

    /// False if the answer stopped short. The line has then been silent for long enough.
    async fn receive(&mut self, mut answer: &mut [u8]) -> Result<bool, LinkError> {
        while !answer.is_empty() {
            let patience = self.patience();
            let Ok(read) = timeout(patience, self.port.read(answer)).await else {
                (self.timeouts, self.backlog) = (self.timeouts + 1, 0);
                self.waited += patience;
                return match self.timeouts {
                    MOST_TIMEOUTS.. => Err(LinkError::Silent {
                        attempts: self.timeouts,
                        waited: self.waited,
                    }),
                    _ => Ok(false),
                };
            };
            match read? {
                0 => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
                length => answer = &mut answer[length..],
            }
        }
        (self.timeouts, self.backlog, self.waited) = (0, 0, Duration::ZERO);
        Ok(true)
    }
}
