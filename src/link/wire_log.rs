//! Logs a link's bytes in hex, for `-vv`. They are formatted only when that level is on.

pub fn sent(transport: &str, bytes: &[u8]) {
    tracing::debug!("{transport} > {}", hex::encode(bytes));
}

pub fn received(transport: &str, bytes: &[u8]) {
    tracing::debug!("{transport} < {}", hex::encode(bytes));
}
