//! A strided buffer that a hart streams through: its layout, its contents and which harts may use
//! it.

use crate::{emit::Emitter, generate::workload::sizes, random::Rng};

/// The number of elements in a typical buffer. A buffer n times as long is drawn about 1/n as
/// often.
const USUAL_ELEMENTS: u64 = 128;
/// The most elements that a buffer may have.
const MAX_ELEMENTS: u64 = 1 << 16;
/// Buffers with more elements than this have only one word in each element.
const MAX_MULTI_WORD_ELEMENTS: u64 = 4096;

/// The layout of a buffer: elements `stride` bytes apart, each with the same few words.
#[derive(Clone)]
pub struct Shape {
    /// The address of the first element.
    pub start: u64,
    /// The bytes from the start of one element to the start of the next.
    pub stride: u64,
    /// The number of elements.
    pub elements: u64,
    /// The offset in the element and the size of each word, in bytes.
    pub words: Vec<(i32, usize)>,
    /// The value of an element includes `address + (address >> shift)`, so that the upper address
    /// bits also affect its low bytes.
    pub shift: i32,
}

/// What the last pass that wrote a buffer has left in it.
#[derive(Clone, Copy)]
pub struct Contents {
    /// Each word holds the sum of this key, the timing seed and a function of its address.
    pub key: u64,
    /// The hart that wrote the buffer.
    pub writer: usize,
}

/// A strided buffer, with what is needed to keep harts from racing on it.
pub struct Buffer {
    /// Where the buffer's elements and their words lie in memory.
    shape: Shape,
    /// `None` until a pass has filled the buffer.
    contents: Option<Contents>,
    /// A bit for each hart that has read or written the buffer since the last barrier.
    users: u32,
    /// A bit for each hart that has written the buffer since the last barrier.
    writers: u32,
}

impl Buffer {
    /// Draws one buffer for each of `harts`. They are interleaved, so that each spans all the
    /// streams' RAM.
    pub fn draw(e: &mut Emitter, harts: &[usize]) -> Vec<Self> {
        let (profile, arena) = (e.profile(), &e.map().arena);
        let (line, way) = (profile.cache.line_bytes.min(256), profile.cache.way_bytes);
        let interleaved_count = interleaved_count(e, harts);
        let bytes = arena.footprint(0).end - arena.footprint(0).start;
        let rng = e.rng();
        let widest = 1 << (bytes / interleaved_count).ilog2();
        let own_bytes = rng.pick(&[8, 16, line, line, line, 4 * line]).min(widest);
        let dense = interleaved_count * own_bytes;
        let power_of_two = line << rng.below((bytes / line).ilog2().max(1) as usize);
        let strides = [
            dense,
            dense,
            dense,
            dense + line,
            dense + 8,
            way,
            way + line,
            power_of_two,
        ];
        let stride = draw_stride(rng, &strides, dense, bytes);
        let elements = bytes / stride;
        let first = own_bytes * rng.below(((stride - dense) / own_bytes + 1) as usize) as u64;
        Self::interleave(e, harts, first, own_bytes, stride, elements)
    }

    /// One buffer for each of `harts`. Together the buffers have one line in each set of the L1
    /// cache.
    pub fn across_sets(e: &mut Emitter, harts: &[usize]) -> Vec<Self> {
        let (cache, footprint) = (e.profile().cache, e.map().arena.footprint(0));
        let interleaved_count = interleaved_count(e, harts);
        let bytes = cache.way_bytes.min(footprint.end - footprint.start);
        let own_bytes = cache
            .line_bytes
            .min(256)
            .min(1 << (bytes / interleaved_count).max(8).ilog2());
        let stride = interleaved_count * own_bytes;
        let elements = (bytes / stride).clamp(1, MAX_MULTI_WORD_ELEMENTS);
        let mut buffers = Self::interleave(e, harts, 0, own_bytes, stride, elements);
        // Only the first access to a line changes its state, so further words would only take time.
        (buffers.iter_mut()).for_each(|buffer| buffer.shape.words.truncate(1));
        buffers
    }

    /// Lays out one buffer for each of `harts`, interleaved from the offset `first` on: each buffer
    /// gets `own_bytes` out of every `stride` bytes.
    fn interleave(
        e: &mut Emitter,
        harts: &[usize],
        first: u64,
        own_bytes: u64,
        stride: u64,
        elements: u64,
    ) -> Vec<Self> {
        let (arena, interleaved_count) = (&e.map().arena, interleaved_count(e, harts));
        let buffer = |(position, &hart): (u64, &usize)| {
            let offset = first + own_bytes * (position % interleaved_count);
            let shape = Shape {
                start: arena.footprint(hart).start + offset,
                stride,
                elements,
                words: draw_words(e, own_bytes, elements),
                shift: e.rng().within(5..=9),
            };
            Self {
                shape,
                contents: None,
                users: 0,
                writers: 0,
            }
        };
        (0..).zip(harts).map(buffer).collect()
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// What the last writing pass left in the buffer. `None` until a pass has filled it.
    pub fn contents(&self) -> Option<Contents> {
        self.contents
    }

    /// Whether `hart` can now read the buffer, or write it if `writes`, without racing with another
    /// hart.
    pub fn is_free_for(&self, hart: usize, writes: bool) -> bool {
        let conflicting = if writes { self.users } else { self.writers };
        conflicting & !(1 << hart) == 0
    }

    /// Records that `hart` has gone through the buffer. If it wrote, `key` is the new
    /// [`Contents::key`].
    pub fn note_pass(&mut self, hart: usize, key: Option<u64>) {
        self.users |= 1 << hart;
        if let Some(key) = key {
            self.writers |= 1 << hart;
            self.contents = Some(Contents { key, writer: hart });
        }
    }

    /// Records that the harts have passed a barrier, after which any of them may use the buffer.
    pub fn note_barrier(&mut self) {
        (self.users, self.writers) = (0, 0);
    }
}

/// How many of the buffers of `harts` are interleaved in the same memory.
fn interleaved_count(e: &Emitter, harts: &[usize]) -> u64 {
    match e.map().arena.is_shared() {
        true => harts.len() as u64,
        false => 1,
    }
}

/// Picks one of `strides`, and mostly doubles it until few elements fit in `bytes`. A power-of-two
/// stride overflows the cache sets that it hits just as a dense stream does, with far fewer
/// accesses.
fn draw_stride(rng: &mut Rng, strides: &[u64], least: u64, bytes: u64) -> u64 {
    let mut stride = rng.pick(strides).clamp(least, bytes);
    while bytes / stride > MAX_ELEMENTS || bytes / stride > USUAL_ELEMENTS && rng.chance(0.6) {
        stride *= 2;
    }
    stride
}

/// Draws the offset and the size of each word that is accessed in an element of `own_bytes`.
fn draw_words(e: &mut Emitter, own_bytes: u64, elements: u64) -> Vec<(i32, usize)> {
    let (profile, widest) = (e.profile(), e.xlen().bytes());
    let (rng, is_short) = (e.rng(), elements <= MAX_MULTI_WORD_ELEMENTS);
    // Stores that cover whole lines may take a path of their own through a cache.
    if rng.chance(0.15) && is_short {
        let offsets = (0..own_bytes as i32).step_by(widest).take(8);
        return offsets.map(|offset| (offset, widest)).collect();
    }
    let mut offsets: Vec<_> = (0..own_bytes).step_by(8).collect();
    rng.shuffle(&mut offsets);
    offsets.truncate(if is_short { rng.pick(&[1, 1, 2, 4]) } else { 1 });
    let word = |offset| {
        let size = sizes::draw_size(rng, profile);
        ((offset + rng.multiple_below(size as u64, 8)) as i32, size)
    };
    offsets.into_iter().map(word).collect()
}
