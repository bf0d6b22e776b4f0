//! How instructions name memory. All positions and lengths count 32-bit words.

use bytemuck::{Pod, Zeroable};

/// One of the three memories that a step sees. Only scratch can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Space {
    Scratch,
    Constants,
    Observation,
}

/// A [`Space`] in the top two bits, and an offset into it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Address(u32);

impl Address {
    /// Offsets are below this.
    pub const LIMIT: u32 = 1 << 30;

    /// `offset` words into `space`.
    pub const fn new(space: Space, offset: u32) -> Self {
        Self(((space as u32) << 30) | (offset % Self::LIMIT))
    }

    /// The space, as its position in [`Space`].
    pub const fn space_index(self) -> usize {
        (self.0 >> 30) as usize
    }

    /// Whether it lies in `space`.
    pub const fn is_in(self, space: Space) -> bool {
        self.space_index() == space as usize
    }

    /// The offset into its space.
    pub const fn offset(self) -> u32 {
        self.0 % Self::LIMIT
    }

    /// The `len` words from here on.
    pub const fn span(self, len: u32) -> Span {
        Span { start: self, len }
    }

    /// The `len` words from here on; none unless this is in `space`.
    pub(crate) const fn within(self, space: Space, len: u32) -> Span {
        self.span(if self.is_in(space) { len } else { 0 })
    }

    /// The address `words` earlier. Before the start of the space, it is in no space.
    pub(crate) const fn back(self, words: u32) -> Self {
        if words <= self.offset() { Self(self.0 - words) } else { Self(u32::MAX) }
    }
}

/// Consecutive words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Span {
    pub start: Address,
    pub len: u32,
}

impl Span {
    /// The offset after the last word, saturating.
    pub(crate) const fn end(self) -> u32 {
        self.start.offset().saturating_add(self.len)
    }

    pub(crate) const fn overlaps(self, other: Self) -> bool {
        self.start.space_index() == other.start.space_index()
            && self.start.offset() < other.end()
            && other.start.offset() < self.end()
    }

    /// Its part of `words`, which is all of its space.
    pub(crate) fn of<T>(self, words: &[T]) -> &[T] {
        words.get(self.start.offset() as usize..self.end() as usize).unwrap_or_default()
    }
}

/// A tensor of three axes laid over memory. A stride of zero broadcasts.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct View {
    pub start: Address,
    pub strides: [i32; 3],
}

impl View {
    /// The least span that holds every element of `shape`, saturating.
    #[inline(never)]
    pub(crate) fn extent(&self, shape: &[u32; 3]) -> Span {
        let (mut before, mut len) = (0u32, 1u32);
        for (stride, size) in self.strides.into_iter().zip(shape) {
            let reach = stride.unsigned_abs().saturating_mul(size.wrapping_sub(1));
            len = len.saturating_add(reach);
            if stride < 0 {
                before = before.saturating_add(reach);
            }
        }
        self.start.back(before).span(len)
    }
}
