//! UARTBone over a serial line. The protocol has no checksum and no framing, so after one lost byte
//! the SoC misreads all that follows. Only a pause resynchronises it: the SoC abandons an
//! incomplete command after 100 ms.

use std::{ffi::c_int, io, os::fd::AsRawFd, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::{Instant, timeout},
};
use tokio_serial::{SerialPortBuilderExt, SerialStream};

use super::{error::LinkError, wire_log};

/// UARTBone's command byte for a write to consecutive addresses.
const WRITE: u8 = 1;
/// UARTBone's command byte for a read from consecutive addresses.
const READ: u8 = 2;
/// The size of a command's header: its command byte, length and address.
const HEADER_BYTES: usize = 6;

/// How long to wait for a reply. It exceeds the SoC's 100 ms command timeout, and is doubled for
/// each timeout in a row.
const BASE_REPLY_TIMEOUT: Duration = Duration::from_millis(130);
/// The SoC counts as silent after this many timeouts in a row.
const MAX_TIMEOUTS: u32 = 6;
/// The longest that one command may take on the line: well within the SoC's 100 ms timeout.
const MAX_COMMAND_TIME: Duration = Duration::from_millis(50);
/// The longest that `drain` discards input. A peer that sends for longer is not UARTBone.
const MAX_DRAIN_TIME: Duration = Duration::from_secs(20);

/// A link to a SoC over a serial port, in LiteX's UARTBone protocol.
pub struct UartBone {
    port: SerialStream,
    /// The most words in one command.
    depth: usize,
    /// How many read commands may await their replies at once. It is 1 if the SoC has no receive
    /// queue, because such a SoC ignores its input while it replies.
    window: usize,
    /// The time that one byte takes on the line.
    byte_time: Duration,
    /// Bytes sent since the last answer, which may still be on their way.
    bytes_in_flight: u32,
    /// How many replies in a row have timed out.
    timeouts: u32,
    /// The total time of those timeouts, for the error message.
    waited: Duration,
}

/// Asks Linux's FTDI driver to deliver a short reply after 1 ms instead of 16 ms. This needs no
/// privilege. Other drivers refuse the request, which is harmless.
fn ask_for_low_latency(port: &SerialStream) {
    /// The index of `flags` in Linux's `serial_struct`, counted in `int`s.
    const FLAGS: usize = 4;
    /// Linux's `ASYNC_LOW_LATENCY` flag.
    const LOW_LATENCY: c_int = 1 << 13;
    let (descriptor, mut settings) = (port.as_raw_fd(), [0 as c_int; 32]);
    // SAFETY: `settings` is larger than a `serial_struct`, which is all that the two calls touch.
    let is_set = unsafe {
        libc::ioctl(descriptor, libc::TIOCGSERIAL, settings.as_mut_ptr()) == 0 && {
            settings[FLAGS] |= LOW_LATENCY;
            libc::ioctl(descriptor, libc::TIOCSSERIAL, settings.as_ptr()) == 0
        }
    };
    if !is_set {
        tracing::info!("the port has no low-latency mode");
    }
}

/// Encodes a UARTBone command on `length` words at `address`. `words` is the data of a write.
fn frame(command: u8, length: usize, address: u32, words: &[u32]) -> Vec<u8> {
    let mut frame = vec![command, length as u8];
    frame.extend((address / 4).to_be_bytes());
    frame.extend(words.iter().flat_map(|word| word.to_be_bytes()));
    frame
}

impl UartBone {
    /// Opens the serial port `device`. `queue_bytes` is the size of the SoC's receive queue, or
    /// zero if it has none.
    pub async fn open(device: &str, baud: u32, queue_bytes: u32) -> Result<Self, LinkError> {
        let port = tokio_serial::new(device, baud).open_native_async();
        let port = port.map_err(io::Error::from)?;
        ask_for_low_latency(&port);
        let byte_time = Duration::from_secs(10) / baud;
        let words = MAX_COMMAND_TIME.div_duration_f64(4 * byte_time);
        let mut link = Self {
            port,
            depth: (words as usize).clamp(4, 255),
            window: (queue_bytes as usize / HEADER_BYTES).max(1),
            byte_time,
            bytes_in_flight: 0,
            timeouts: 0,
            waited: Duration::ZERO,
        };
        link.drain().await?;
        tracing::info!("opened UARTBone on {device} at {baud} baud");
        Ok(link)
    }

    /// The most words in one command.
    pub fn depth(&self) -> usize {
        self.depth
    }

    fn reply_timeout(&self) -> Duration {
        (BASE_REPLY_TIMEOUT + self.byte_time * self.bytes_in_flight) * (1 << self.timeouts)
    }

    /// Drops incoming bytes until the line has been silent for long enough that the SoC has reset
    /// its parser.
    pub async fn drain(&mut self) -> Result<(), LinkError> {
        let (start, mut dropped) = (Instant::now(), [0; 1024]);
        while let Ok(read) = timeout(self.reply_timeout(), self.port.read(&mut dropped)).await {
            let length = read?;
            wire_log::received("uart (dropped)", &dropped[..length]);
            if length == 0 || start.elapsed() > MAX_DRAIN_TIME {
                return Err(io::Error::other("the line is closed, or never falls silent").into());
            }
        }
        self.bytes_in_flight = 0;
        Ok(())
    }

    async fn send(&mut self, frame: &[u8]) -> Result<(), LinkError> {
        wire_log::sent("uart", frame);
        self.bytes_in_flight += frame.len() as u32;
        let sent = timeout(
            self.reply_timeout() + MAX_DRAIN_TIME,
            self.port.write_all(frame),
        )
        .await;
        Ok(sent.map_err(io::Error::from)??)
    }

    pub async fn write(&mut self, address: u32, words: &[u32]) -> Result<(), LinkError> {
        self.send(&frame(WRITE, words.len(), address, words)).await
    }

    /// Reads a word from each address. After a timeout the remaining words are zero, which the link
    /// guard's checksum rejects.
    pub async fn read(&mut self, addresses: &[u32]) -> Result<Vec<u32>, LinkError> {
        let mut bytes = vec![0; 4 * addresses.len()];
        let mut rest = &mut bytes[..];
        let runs = addresses.chunk_by(|a, b| a.wrapping_add(4) == *b);
        let bursts: Vec<_> = runs.flat_map(|run| run.chunks(self.depth)).collect();
        let mut sent = 0;
        for (index, burst) in bursts.iter().enumerate() {
            let due = &bursts[sent..bursts.len().min(index + self.window)];
            let command = |burst: &&[u32]| frame(READ, burst.len(), burst[0], &[]);
            if !due.is_empty() {
                self.send(&Vec::from_iter(due.iter().flat_map(command)))
                    .await?;
                sent += due.len();
            }
            let answer;
            (answer, rest) = rest.split_at_mut(4 * burst.len());
            if !self.receive(answer).await? {
                break;
            }
        }
        let words = bytes.as_chunks().0.iter().copied();
        Ok(words.map(u32::from_be_bytes).collect())
    }

    /// Reads from the serial port until `answer` is full. Returns false on a timeout, by which time
    /// the SoC has dropped any incomplete command.
    async fn receive(&mut self, mut answer: &mut [u8]) -> Result<bool, LinkError> {
        while !answer.is_empty() {
            let reply_timeout = self.reply_timeout();
            let Ok(read) = timeout(reply_timeout, self.port.read(answer)).await else {
                (self.timeouts, self.bytes_in_flight) = (self.timeouts + 1, 0);
                self.waited += reply_timeout;
                tracing::info!(
                    "no UARTBone reply ({} of {MAX_TIMEOUTS} attempts)",
                    self.timeouts
                );
                return match self.timeouts {
                    MAX_TIMEOUTS.. => Err(LinkError::Silent {
                        attempts: self.timeouts,
                        waited: self.waited,
                    }),
                    _ => Ok(false),
                };
            };
            match read? {
                0 => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
                length => {
                    wire_log::received("uart", &answer[..length]);
                    answer = &mut answer[length..];
                }
            }
        }
        (self.timeouts, self.bytes_in_flight, self.waited) = (0, 0, Duration::ZERO);
        Ok(true)
    }
}
