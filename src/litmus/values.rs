//! The values that a read can take from a set of stores of mixed sizes.

use std::ops::RangeInclusive;

use super::error::ExploreError;
use crate::rvwmo::Bytes;

/// The most values that one read may be able to return before the test counts as too large.
const MAX_VALUES_PER_READ: usize = 65_536;

/// A store that a read may see, or a value that it may return.
#[derive(Clone, Copy)]
pub struct Candidate<T> {
    /// The store that the read may see, or the value that it may return.
    pub item: T,
    /// False if the search has already tried this item for the read.
    pub is_new: bool,
}

/// The values that `size` aligned bytes at `address` can hold. Each starts as the old value
/// `below`, or as that of one store whose size is in `sizes`, and narrower stores may overwrite
/// parts of it. No value mixes bytes of two stores that both cover the range, as in herd7 and the
/// ISA manual.
pub fn layered_values(
    address: u64,
    size: u8,
    below: Candidate<u64>,
    stores: &[Candidate<Bytes>],
    sizes: RangeInclusive<u8>,
) -> Result<Vec<Candidate<u64>>, ExploreError> {
    let extract =
        |value: u64, from: u64, size: u8| value >> (8 * from) & u64::MAX >> (64 - 8 * size);
    let overlapping = stores.iter().filter(|Candidate { item, .. }| {
        item.address < address + u64::from(size) && address < item.address + u64::from(item.size)
    });
    let has_narrower = overlapping.clone().any(|store| store.item.size < size);
    let covering = overlapping.filter(|store| sizes.contains(&store.item.size));
    let layers = covering.map(|&Candidate { item, is_new }| Candidate {
        item: extract(item.value, address - item.address, size),
        is_new,
    });
    let mut values: Vec<Candidate<u64>> = Vec::new();
    for layer in std::iter::once(below).chain(layers) {
        let half = size / 2;
        let part = |from: u64| {
            let item = extract(layer.item, from, half);
            layered_values(
                address + from,
                half,
                Candidate { item, ..layer },
                stores,
                half..=half,
            )
        };
        let mixes = match has_narrower {
            true => join_halves(&part(0)?, &part(half.into())?, half)?,
            false => vec![layer],
        };
        for mix in mixes {
            match values.iter_mut().find(|value| value.item == mix.item) {
                Some(value) => value.is_new |= mix.is_new,
                None => values.push(mix),
            }
        }
    }
    Ok(values)
}

/// Every combination of a low and a high half of `half` bytes each.
pub fn join_halves(
    lows: &[Candidate<u64>],
    highs: &[Candidate<u64>],
    half: u8,
) -> Result<Vec<Candidate<u64>>, ExploreError> {
    if lows.len() * highs.len() > MAX_VALUES_PER_READ {
        return Err(ExploreError::TooManyValues {
            limit: MAX_VALUES_PER_READ,
        });
    }
    let pairs = highs
        .iter()
        .flat_map(|high| lows.iter().map(move |low| (low, high)));
    let joined = pairs.map(|(low, high)| Candidate {
        item: low.item | high.item << (8 * half),
        is_new: low.is_new || high.is_new,
    });
    Ok(joined.collect())
}
