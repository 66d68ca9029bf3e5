//! Parses a board's address (UDP, TCP or serial) from the text of `--target`.

use std::fmt;

/// The UDP or TCP port to use if an address names none.
const DEFAULT_PORT: u16 = 1234;

/// Where a board is reached: a UDP or TCP host, or a serial device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// Etherbone over UDP.
    Udp { host: String, port: u16 },
    /// LiteX's `litex_server` over TCP.
    Tcp { host: String, port: u16 },
    /// UARTBone over a serial line. With no `baud`, the SoC's description gives it.
    Serial { device: String, baud: Option<u32> },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("`{0}` is no port from 1 to 65535")]
    BadPort(String),
    #[error("it names no host; there is no default board address")]
    NoHost,
    #[error("`{0}` is no baud rate of 1200 or more")]
    BadBaudRate(String),
    /// A `serial:` address names no device.
    #[error("it names no device")]
    NoDevice,
    #[error("a link is udp://HOST[:PORT], tcp://HOST[:PORT] or serial:DEVICE[@BAUD]")]
    UnknownScheme,
}

/// Parses `HOST[:PORT]`, the `rest` of an address after its scheme.
fn host_and_port(rest: &str) -> Result<(String, u16), AddressError> {
    let rest = rest.trim_start_matches("//").trim_end_matches('/');
    let (host, port) = match rest.rsplit_once(':').filter(|_| !rest.ends_with(']')) {
        Some((host, port)) => match port.parse() {
            Ok(port @ 1..) => (host, port),
            _ => return Err(AddressError::BadPort(port.to_owned())),
        },
        None => (rest, DEFAULT_PORT),
    };
    match host.trim_matches(['[', ']']) {
        "" => Err(AddressError::NoHost),
        host => Ok((host.to_owned(), port)),
    }
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, AddressError> {
        let (scheme, rest) = text.split_once(':').unwrap_or((text, ""));
        match scheme.to_ascii_lowercase().as_str() {
            "udp" => host_and_port(rest).map(|(host, port)| Self::Udp { host, port }),
            "tcp" => host_and_port(rest).map(|(host, port)| Self::Tcp { host, port }),
            "serial" => {
                let (device, baud) = match rest.rsplit_once('@') {
                    Some((device, baud)) => match baud.replace('_', "").parse() {
                        Ok(baud @ 1200..) => (device, Some(baud)),
                        _ => return Err(AddressError::BadBaudRate(baud.to_owned())),
                    },
                    None => (rest, None),
                };
                match device.strip_prefix("//").unwrap_or(device).to_owned() {
                    device if device.is_empty() => Err(AddressError::NoDevice),
                    device => Ok(Self::Serial { device, baud }),
                }
            }
            _ => Err(AddressError::UnknownScheme),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Udp { host, port } => write!(f, "udp://{host}:{port}"),
            Self::Tcp { host, port } => write!(f, "tcp://{host}:{port}"),
            Self::Serial { device, baud } => {
                write!(f, "serial:{device}")?;
                baud.map_or(Ok(()), |baud| write!(f, "@{baud}"))
            }
        }
    }
}
