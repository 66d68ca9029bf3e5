//! Random choices that the profile's weights scale.

use crate::{emit::Emitter, profile::Feature};

/// Whether to use a feature that is used with probability `usual` at a weight of one.
pub fn chance(e: &mut Emitter, feature: Feature, usual: f64) -> bool {
    let probability = usual * e.profile().weight(feature);
    e.rng().chance(probability)
}

/// The factor on a feature's rate: its weight in the profile, times the factor of coverage
/// feedback.
pub fn factor(e: &Emitter, feature: Feature) -> f64 {
    e.profile().weight(feature) * e.rate_factors().factor(feature)
}

/// How many fragments of a feature to write, where `usual` are written on average by default.
pub fn count(e: &mut Emitter, feature: Feature, usual: f64) -> usize {
    let expected = usual * factor(e, feature);
    expected as usize + usize::from(e.rng().chance(expected.fract()))
}
