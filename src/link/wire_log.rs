//! Shows the wire in hex, for `-vv`. The bytes are only formatted when that level is on.

pub fn sent(transport: &str, bytes: &[u8]) {
    tracing::debug!("{transport} > {}", hex::encode(bytes));
}

pub fn received(transport: &str, bytes: &[u8]) {
    tracing::debug!("{transport} < {}", hex::encode(bytes));
}
