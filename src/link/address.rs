//! Where a board is, as `--target` gives it.

use std::{fmt, str::FromStr};

const USUAL_PORT: u16 = 1234;
const USUAL_BAUD: u32 = 1_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// Etherbone.
    Udp { host: String, port: u16 },
    /// `litex_server`.
    Tcp { host: String, port: u16 },
    /// UARTBone.
    Serial { device: String, baud: u32 },
}

fn host_and_port(rest: &str) -> Result<(String, u16), String> {
    let rest = rest.trim_start_matches("//").trim_end_matches('/');
    let (host, port) = match rest.rsplit_once(':').filter(|_| !rest.ends_with(']')) {
        Some((host, port)) => match port.parse() {
            Ok(port @ 1..) => (host, port),
            _ => return Err(format!("`{port}` is no port from 1 to 65535")),
        },
        None => (rest, USUAL_PORT),
    };
    match host.trim_matches(['[', ']']) {
        "" => Err("it names no host; there is no default board address".to_owned()),
        host => Ok((host.to_owned(), port)),
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.split_once(':').unwrap_or((text, ""));
        match scheme.to_ascii_lowercase().as_str() {
            "udp" => host_and_port(rest).map(|(host, port)| Self::Udp { host, port }),
            "tcp" => host_and_port(rest).map(|(host, port)| Self::Tcp { host, port }),
            "serial" => {
                let (device, baud) = match rest.rsplit_once('@') {
                    Some((device, baud)) => match baud.replace('_', "").parse() {
                        Ok(baud @ 1200..) => (device, baud),
                        _ => return Err(format!("`{baud}` is no baud rate of 1200 or more")),
                    },
                    None => (rest, USUAL_BAUD),
                };
                match device.strip_prefix("//").unwrap_or(device).to_owned() {
                    device if device.is_empty() => Err("it names no device".to_owned()),
                    device => Ok(Self::Serial { device, baud }),
                }
            }
            _ => Err(
                "the targets are sim, model, udp://HOST[:PORT], tcp://HOST[:PORT], \
                 serial:DEVICE[@BAUD] and exec:COMMAND"
                    .to_owned(),
            ),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Udp { host, port } => write!(f, "udp://{host}:{port}"),
            Self::Tcp { host, port } => write!(f, "tcp://{host}:{port}"),
            Self::Serial { device, baud } => write!(f, "serial:{device}@{baud}"),
        }
    }
}
