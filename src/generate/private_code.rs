//! Draws the code that concerns one hart alone from all the kinds in `kinds/`.

use super::{kind::Kind, kinds, rates};
use crate::emit::{Emitter, fragment};

/// The largest factor by which high weights may lengthen the single-hart code. The limit leaves
/// room in the program for races.
const MAX_LENGTH_FACTOR: f64 = 4.0;

/// How often one program draws each kind of single-hart code. The rates vary between programs,
/// because a bug may need a lot of one kind.
pub struct PrivateCode {
    /// Each kind of code, with its relative rate in this program.
    rates: Vec<(f64, Kind)>,
    /// The amount of single-hart code to write, as a multiple of the amount at the default weights.
    length_factor: f64,
}

impl PrivateCode {
    /// Draws the rates for a new program.
    pub fn draw(e: &mut Emitter) -> Self {
        let (isa, generator) = (e.profile().isa, e.profile().generator);
        let kinds = || kinds::all(generator).filter(|kind| kind.exists_on(isa));
        let with_rate = |kind: Kind| {
            let emphasis = e.rng().pick(&[0.25, 1.0, 1.0, 2.0]);
            (kind.rate * rates::factor(e, kind.feature) * emphasis, kind)
        };
        let rates: Vec<_> = kinds().map(with_rate).collect();
        let usual: f64 = kinds().map(|kind| kind.rate).sum();
        let length_factor = rates.iter().map(|(rate, _)| rate).sum::<f64>() / usual;
        Self {
            rates,
            length_factor: length_factor.min(MAX_LENGTH_FACTOR),
        }
    }

    /// Adds random single-hart code to the selected hart: `usual` fragments at the default weights.
    pub fn write(&self, e: &mut Emitter, usual: i32) {
        for _ in 0..(f64::from(usual) * self.length_factor).ceil() as usize {
            let Some(kind) = e.rng().weighted(&self.rates) else {
                return;
            };
            if let Some(prepare) = kind.prepare {
                fragment::code(e, kind.feature, prepare);
            }
            fragment::code(e, kind.feature, kind.write);
        }
    }
}
