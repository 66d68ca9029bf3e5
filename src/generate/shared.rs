//! The words that a section races on, and the registers that point at them.

use super::Draft;
use crate::{
    anchor::{dataflow::Race, sync},
    emit::map::PAGE,
    isa::{File, Reg},
    profile::Feature,
};

/// Words this close share a line on most cores.
const NEIGHBOURHOOD: u64 = 64;

#[derive(Clone, Copy)]
pub struct Word {
    pub address: u64,
    /// The size and the offset of every access to it, unless sizes are mixed.
    pub uniform: Option<(usize, u64)>,
    /// A word that only one hart uses shares its line falsely.
    pub owner: Option<usize>,
}

impl Draft<'_> {
    /// A few words, which share lines, collide in a cache set, or neither.
    pub(super) fn choose_words(&mut self) -> Vec<Word> {
        let (map, harts) = (self.b.map, self.b.profile.harts);
        let count = self.b.dice.pick(&[2, 2, 2, 3, 3, 4, 5, 6]);
        let mixed = self.wants(Feature::MixedSizes, 0.4);
        let [share_line, share_set] = [(); 2].map(|()| self.b.dice.pick(&[0.1, 0.5, 0.9]));
        let mut words: Vec<Word> = Vec::new();
        while words.len() < count {
            let line = match words
                .last()
                .map(|word| word.address / NEIGHBOURHOOD * NEIGHBOURHOOD)
            {
                Some(line) if self.b.dice.chance(share_line) => line,
                Some(line) if self.b.dice.chance(share_set) => {
                    self.b.dice.pick(&map.frames) + line % PAGE
                }
                // Half lie in the sets of the harts' private data, which evicts them.
                _ if self.b.dice.chance(0.5) => {
                    let private = map.private(self.b.dice.below(harts)).start % PAGE;
                    self.b.dice.pick(&map.frames)
                        + private
                        + self.b.dice.multiple_below(NEIGHBOURHOOD, 256)
                }
                _ => {
                    self.b.dice.pick(&map.frames)
                        + self
                            .b
                            .dice
                            .multiple_below(NEIGHBOURHOOD, PAGE - NEIGHBOURHOOD)
                }
            };
            let address = line + self.b.dice.multiple_below(8, NEIGHBOURHOOD);
            if sync::is_free(&self.b, address) && words.iter().all(|word| word.address != address) {
                let is_wide = self.wants(Feature::Doublewords, 0.5);
                let size = if is_wide { self.b.xlen.bytes() } else { 4 };
                words.push(Word {
                    address,
                    uniform: (!mixed).then(|| (size, self.b.dice.multiple_below(size as u64, 8))),
                    owner: (words.len() >= 2 && self.b.dice.chance(0.2))
                        .then(|| self.b.dice.below(harts)),
                });
            }
        }
        words
    }
}

/// Claimed registers of the selected hart, each with the physical address that it leads to.
#[derive(Default)]
pub struct Pointers(Vec<(Reg, u64)>);

impl Pointers {
    /// Makes every word reachable. Under paging, some harts go through an alias.
    pub(super) fn load(
        g: &mut Draft,
        race: &Race,
        addresses: impl IntoIterator<Item = u64>,
    ) -> Self {
        let mut pointers = Self::default();
        for address in addresses {
            let aliased = g.b.dice.chance(0.5) && g.is_translated();
            if pointers.covers(address) || !race.has(address) {
                continue;
            }
            let (b, line) = (&mut g.b, address / NEIGHBOURHOOD * NEIGHBOURHOOD);
            let frame = b
                .map
                .frames
                .iter()
                .position(|&frame| frame == line / PAGE * PAGE);
            let base = match (&b.pages, frame) {
                (Some(pages), Some(frame)) if aliased => pages.alias(frame) + line % PAGE,
                _ => b.profile.memory.for_races(line),
            };
            pointers.0.push((b.claim_pointer(base), line));
        }
        pointers
    }

    fn find(&self, address: u64) -> Option<(Reg, i32)> {
        let &(reg, line) = self
            .0
            .iter()
            .find(|(_, line)| address.wrapping_sub(*line) < NEIGHBOURHOOD)?;
        Some((reg, (address - line) as i32))
    }

    pub fn covers(&self, address: u64) -> bool {
        self.find(address).is_some()
    }

    /// The base and the offset of a byte of one of the words.
    pub fn reach(&self, address: u64) -> (Reg, i32) {
        self.find(address)
            .expect("every word of a burst has a pointer")
    }

    pub(super) fn release(self, g: &mut Draft) {
        for (reg, _) in self.0 {
            g.b.release(File::Int, reg);
        }
    }
}
