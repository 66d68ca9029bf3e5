//! Logs a link's bytes in hex, for `-vv`. They are formatted only when that level is on.

/// Logs, for `-vv`, the `bytes` that were sent over `transport`.
pub fn sent(transport: &str, bytes: &[u8]) {
    tracing::debug!("{transport} > {}", hex::encode(bytes));
}

/// Logs, for `-vv`, the `bytes` that were received over `transport`.
pub fn received(transport: &str, bytes: &[u8]) {
    tracing::debug!("{transport} < {}", hex::encode(bytes));
}
