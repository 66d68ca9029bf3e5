//! The shape of the first-level data cache, from the time that loads take when they share a set.

use crate::{
    isa::Csr,
    probe::{answer::Snippet, document::size, error::Result, prober::Prober},
};

/// How many times a snippet repeats its pattern of loads while it is timed.
const PASSES: u64 = 8;
/// The fewest cycles that a cache miss adds to one pass over a pattern of loads.
const MISS_CYCLES: u64 = 4;
/// The smallest size of one cache way that is tried.
const MIN_WAY_BYTES: u64 = 256;
/// The largest size of one cache way that is tried.
const MAX_WAY_BYTES: u64 = 128 << 10;

/// Loads of `count` addresses that lie `stride` apart, but for the last, which is `skew` further.
#[derive(Clone, Copy)]
struct Pattern {
    /// The number of addresses that are loaded.
    count: u64,
    /// The distance between consecutive addresses, in bytes.
    stride: u64,
    /// The bytes by which the last address lies beyond its place in the stride.
    skew: u64,
}

impl Pattern {
    /// A snippet that times this pattern of loads after a warm-up. It leaves the cycles in a1, and
    /// in a2 the cycles of the same number of loads that all hit the cache.
    fn snippet(self, counter: Csr) -> Snippet {
        let Pattern {
            count,
            stride,
            skew,
        } = self;
        // Each address depends on the load before, so that misses cannot overlap.
        let load = "lw t2, 0(t1); and t2, t2, zero; add t1, t1, t2";
        let code = format!(
            "li t3, {stride}; li t4, {skew}; jal 1f; jal 1f; mv a1, a2
             li t3, 0; li t4, 0; jal 1f; jal 1f; j 3f
             1: li t5, {PASSES}; li t0, RAM; csrr a3, {counter}
             2: mv t1, t0; .rept {count} - 1; {load}; add t1, t1, t3; .endr
             add t1, t1, t4; {load}; add t0, t0, t2; addi t5, t5, -1; bnez t5, 2b
             csrr a2, {counter}; sub a2, a2, a3; ret
             3:"
        );
        Snippet::looping(code, 16 * PASSES * count)
    }
}

/// The first of `patterns` that misses the cache, or with `misses` false the first that does not.
async fn first_pattern(
    p: &mut Prober<'_>,
    counter: Csr,
    patterns: impl Iterator<Item = Pattern>,
    misses: bool,
) -> Result<Option<Pattern>> {
    for pattern in patterns {
        let answer = p.ask(pattern.snippet(counter)).await?;
        let Some(cycles) = answer.value() else { break };
        if (cycles >= answer.a2.saturating_add(PASSES * MISS_CYCLES)) == misses {
            return Ok(Some(pattern));
        }
    }
    Ok(None)
}

fn powers_of_two(from: u64, to: u64) -> impl Iterator<Item = u64> {
    (from.ilog2()..=to.ilog2()).map(|power| 1 << power)
}

/// Learns the data cache's ways, way size and line size, if the target counts cycles.
pub async fn geometry(p: &mut Prober<'_>) -> Result {
    let counters = &p.known().choices.counters;
    let counter = [Csr::MCYCLE, Csr::CYCLE]
        .into_iter()
        .find(|csr| counters.contains(csr));
    let Some(counter) = counter.filter(|_| p.has_clock()) else {
        return Ok(());
    };
    let ram_size = p.known().memory.ram_size;

    // Find the number of ways. Addresses that lie a multiple of the way size apart share a set, so
    // they miss as soon as there are more of them than ways.
    let spread = powers_of_two(1, 16).map(|ways| Pattern {
        count: ways + 1,
        stride: (1 << (ram_size / (ways + 1)).ilog2()).min(MAX_WAY_BYTES),
        skew: 0,
    });
    let Some(widest) = first_pattern(p, counter, spread, true).await? else {
        return Ok(());
    };
    let strides =
        powers_of_two(MIN_WAY_BYTES, widest.stride).map(|stride| Pattern { stride, ..widest });
    let Some(set) = first_pattern(p, counter, strides, true).await? else {
        return Ok(());
    };
    // Find the line size: the misses end once the last address moves into the next line.
    let skews = powers_of_two(8, MIN_WAY_BYTES).map(|skew| Pattern { skew, ..set });
    if let Some(relieved) = first_pattern(p, counter, skews, false).await? {
        p.facts.learn("cache.line_bytes", size(relieved.skew));
        p.facts.learn("cache.way_bytes", size(set.stride));
        p.facts.learn("cache.ways", set.count as i64 - 1);
    }
    Ok(())
}
