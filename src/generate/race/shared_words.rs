//! The words that a section races on, and the registers that point at them.

use super::{extension_words, misaligned};
use crate::{
    anchor::{dataflow::Race, sync},
    emit::{Emitter, operand, ram_map::PAGE},
    generate::{kinds::privilege, rates},
    isa::{Reg, RegFile},
    profile::Feature,
};

/// The cache line size that the placement of shared words assumes, which is that of most cores.
const LINE_BYTES: u64 = 64;

/// An aligned doubleword of shared memory on which harts race.
#[derive(Clone, Copy)]
pub struct RaceWord {
    pub address: u64,
    /// The size and the offset of every access to the word. `None` if sizes are mixed.
    pub uniform: Option<(usize, u64)>,
    /// The only hart that uses the word, if it is there for false sharing.
    pub owner: Option<usize>,
}

/// Chooses a section's shared words, which may share a cache line, collide in a cache set, or
/// neither.
pub fn choose(e: &mut Emitter) -> Vec<RaceWord> {
    let (map, harts) = (e.map(), e.profile().harts);
    let count = e.rng().pick(&[2, 2, 2, 3, 3, 4, 5, 6]);
    let mixed = rates::chance(e, Feature::MixedSizes, 0.4);
    let [share_line, share_set] = [(); 2].map(|()| e.rng().pick(&[0.1, 0.5, 0.9]));
    let mut words: Vec<RaceWord> = Vec::new();
    while words.len() < count {
        let line = match words
            .last()
            .map(|word| word.address / LINE_BYTES * LINE_BYTES)
        {
            Some(line) if e.rng().chance(share_line) => line,
            Some(line) if e.rng().chance(share_set) => {
                e.rng().pick(&map.shared_frames) + line % PAGE
            }
            // Half of the time, pick a line in the same cache sets as a hart's private data, so
            // that private accesses evict it.
            _ if e.rng().chance(0.5) => {
                let private = map.private(e.rng().below(harts)).start % PAGE;
                e.rng().pick(&map.shared_frames) + private + e.rng().multiple_below(LINE_BYTES, 256)
            }
            _ => {
                e.rng().pick(&map.shared_frames)
                    + e.rng().multiple_below(LINE_BYTES, PAGE - LINE_BYTES)
            }
        };
        let address = line + e.rng().multiple_below(8, LINE_BYTES);
        if sync::is_unused(e, address)
            && !extension_words::is_reserved(e, address)
            && words.iter().all(|word| word.address != address)
        {
            let is_wide = rates::chance(e, Feature::Doublewords, 0.5);
            let size = if is_wide { e.xlen().bytes() } else { 4 };
            words.push(RaceWord {
                address,
                uniform: (!mixed).then(|| (size, e.rng().multiple_below(size as u64, 8))),
                owner: (words.len() >= 2 && e.rng().chance(0.2)).then(|| e.rng().below(harts)),
            });
        }
    }
    let pair = misaligned::draw_neighbours(e, words[0].address, LINE_BYTES);
    let is_apart = |pair: &[u64; 2]| words[2..].iter().all(|word| !pair.contains(&word.address));
    for (index, address) in pair.filter(is_apart).into_iter().flatten().enumerate() {
        (words[index].address, words[index].uniform) = (address, None);
    }
    words
}

/// The selected hart's base registers for shared words, each with the physical address of its line.
#[derive(Default)]
pub struct Pointers(Vec<(Reg, u64)>);

impl Pointers {
    /// Loads a pointer to the line of each address. Under paging, some harts go through an alias.
    pub fn load(e: &mut Emitter, race: &Race, addresses: impl IntoIterator<Item = u64>) -> Self {
        let mut pointers = Self::default();
        for address in addresses {
            let aliased = e.rng().chance(0.5) && privilege::is_translated(e);
            if pointers.covers(address) || !race.has_word(address) {
                continue;
            }
            let line = address / LINE_BYTES * LINE_BYTES;
            let frame = e
                .map()
                .shared_frames
                .iter()
                .position(|&frame| frame == line / PAGE * PAGE);
            let base = match (e.page_tables(), frame) {
                (Some(pages), Some(frame)) if aliased => pages.alias(frame) + line % PAGE,
                _ => e.profile().memory.shared_address(line),
            };
            pointers.0.push((operand::claim_pointer(e, base), line));
        }
        pointers
    }

    /// The base register and the offset for `address`. `None` if no register points at its line.
    fn find(&self, address: u64) -> Option<(Reg, i32)> {
        let &(reg, line) = self
            .0
            .iter()
            .find(|(_, line)| address.wrapping_sub(*line) < LINE_BYTES)?;
        Some((reg, (address - line) as i32))
    }

    /// Whether one of the registers points at the line of `address`.
    pub fn covers(&self, address: u64) -> bool {
        self.find(address).is_some()
    }

    /// The base register and the offset with which to access `address`, a byte of a shared word.
    pub fn base_and_offset(&self, address: u64) -> (Reg, i32) {
        self.find(address)
            .expect("every word of a burst has a pointer")
    }

    /// Frees the base registers for other code.
    pub fn release(self, e: &mut Emitter) {
        for (reg, _) in self.0 {
            e.registers_mut().release(RegFile::Int, reg);
        }
    }
}
