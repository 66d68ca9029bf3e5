//! What to try when a board does not answer at first contact.

use std::{fs, io::ErrorKind, path::Path};

use super::{address::Address, error::LinkError};

/// A sentence that lists this machine's USB serial ports.
fn usb_serial_ports() -> String {
    let entries = fs::read_dir("/dev").into_iter().flatten().flatten();
    let mut ports: Vec<_> = entries
        .map(|entry| entry.path().display().to_string())
        .filter(|path| path.starts_with("/dev/ttyUSB") || path.starts_with("/dev/ttyACM"))
        .collect();
    ports.sort();
    match ports.is_empty() {
        true => "This machine has no USB serial port".to_owned(),
        false => format!("This machine has {}", ports.join(", ")),
    }
}

/// Advice for a user whose board at `address` failed to connect with `error`. `built_baud` is the
/// baud rate that the bitstream's description states, if any.
pub fn what_to_try(address: &Address, error: &LinkError, built_baud: Option<u32>) -> String {
    let io_kind = match error {
        LinkError::Io(cause) => Some(cause.kind()),
        _ => None,
    };
    match (address, io_kind) {
        (Address::Serial { device, .. }, Some(_)) if !Path::new(device).exists() => format!(
            "{}. Check the cable. A port that also carries JTAG can change its number or vanish \
             when the board is programmed",
            usb_serial_ports()
        ),
        (Address::Serial { .. }, Some(ErrorKind::PermissionDenied)) => {
            "Join the group that owns the port, which is `dialout` on Debian, and log in again"
                .to_owned()
        }
        (Address::Serial { .. }, Some(_)) => {
            "Check that it is a serial port, and that no terminal or litex_server has it open"
                .to_owned()
        }
        (Address::Serial { baud, .. }, None) => match baud.zip(built_baud) {
            Some((given, built)) if given != built => {
                format!("The bitstream was built for {built} baud: leave @{given} out of --target")
            }
            _ => "Load the bitstream, which a board forgets when its power is cut. Of a board's \
                  several ports the UART is seldom the first, which is JTAG. If that is all right, \
                  build with a lower --baud"
                .to_owned(),
        },
        (Address::Udp { port, .. }, Some(ErrorKind::AddrInUse)) => format!(
            "The board answers to UDP port {port} of this machine: stop the litex_server or other \
             program that holds it"
        ),
        (Address::Udp { host, port }, _) => format!(
            "Try `ping {host}`. If that fails, check that the bitstream is loaded and was built \
             with this --ip, that this machine is in the same subnet, and that an RGMII board is \
             on a gigabit port. If it works, let UDP port {port} in through the firewall"
        ),
        (Address::Tcp { .. }, Some(ErrorKind::ConnectionRefused)) => {
            "Start litex_server, and check its --bind-ip and --bind-port".to_owned()
        }
        (Address::Tcp { .. }, _) => {
            "Check that the bitstream is loaded, and litex_server's own port and baud rate. \
             Restart the server: after one error on its link it serves nobody"
                .to_owned()
        }
    }
}
