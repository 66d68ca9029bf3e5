//! Mixes the instructions of Zalasr, Zacas and the cache-block extensions into a race.
//!
//! A load-acquire or store-release is an ordinary racing access with RCsc annotations. For a core
//! with none of these extensions, nothing here draws a random number.

use super::{
    burst::Burst,
    cache_block, compare_swap,
    shared_words::{Pointers, RaceWord},
};
use crate::{
    emit::{Emitter, fragment},
    isa::{Inst, Op},
    profile::Feature,
};

/// At times makes the next access to `word` with Zalasr, Zacas or `cbo.zero`. Returns whether it
/// chose to.
pub fn access(
    e: &mut Emitter,
    burst: &mut Burst,
    pointers: &Pointers,
    word: RaceWord,
    store_rate: f64,
) -> bool {
    let mut chance = |rate: f64| rate > 0.0 && e.rng().chance(rate);
    let (rates, words) = (&burst.rates, &burst.extension_words);
    let in_loop = burst.race.is_looping();
    let rate_if = |applies: bool, rate| if applies && !in_loop { rate } else { 0.0 };
    let [manages, zeroes, swaps_pair, swaps, is_annotated] = [
        rates.block_operation,
        rate_if(words.in_block.contains(&word.address), 0.06),
        rate_if(!words.of_pair.is_empty(), 0.12),
        rates.compare_swap,
        rates.zalasr,
    ]
    .map(&mut chance);
    let has_word = burst.race.has_word(word.address);
    if manages {
        fragment::optional_part(e, Feature::CacheBlocks, |e| {
            if has_word {
                cache_block::clean_flush_or_prefetch(e, pointers, word.address);
            }
        });
    }
    let supported = e.supported();
    if zeroes {
        fragment::optional_part(e, Feature::CacheBlocks, |e| {
            let source = burst.earlier_result(e, burst.rates.dependency);
            if has_word {
                cache_block::zero(e, pointers, word.address, source);
            }
        });
    } else if swaps_pair {
        fragment::optional_part(e, Feature::Amos, |e| compare_swap::pair(e, burst));
    } else if swaps {
        let Some((op, address)) = draw_sized(e, &supported.compare_swaps, word) else {
            return false;
        };
        fragment::optional_part(e, Feature::Amos, |e| {
            if has_word {
                compare_swap::single(e, burst, pointers, op, address);
            }
        });
    } else if is_annotated {
        let ops = match e.rng().chance(store_rate) {
            true => &supported.releases,
            false => &supported.acquires,
        };
        let Some((op, address)) = draw_sized(e, ops, word) else {
            return false;
        };
        fragment::optional_part(e, Feature::Races, |e| {
            let request = burst.random_request(e, op, address);
            burst.access(e, pointers, request)
        });
    }
    zeroes || swaps_pair || swaps || is_annotated
}

/// Draws one of `ops` that is at most XLEN wide and has a size that `word` allows, and its address.
fn draw_sized(e: &mut Emitter, ops: &[Op], word: RaceWord) -> Option<(Op, u64)> {
    let mut ops = ops.to_vec();
    ops.retain(|&op| {
        op.size() <= e.xlen().bytes()
            && word.uniform.is_none_or(|(size, _)| size == op.size())
            && !e.supported().avoids(Inst::new(op))
    });
    let op = (!ops.is_empty()).then(|| e.rng().pick(&ops))?;
    let offset = match word.uniform {
        Some((_, offset)) => offset,
        None => e.rng().multiple_below(op.size() as u64, 8),
    };
    Some((op, word.address + offset))
}
