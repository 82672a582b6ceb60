//! Ranges of a text, kept small because there is one for every token.

use std::collections::TryReserveError;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The position of text that a normalizer inserted ahead of all its input. No text reaches this length.
    pub(crate) const BEFORE: u32 = u32::MAX >> 1;
    const PINNED: u32 = 1 << 31;

    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub(crate) fn shifted(self, by: usize) -> Self {
        Self { start: self.start + by as u32, end: self.end + by as u32 }
    }

    /// Marks a span that runs past its word. The reference reports such a span without mapping it back.
    pub(crate) fn pinned(self) -> Self {
        Self { start: self.start | Self::PINNED, end: self.end }
    }

    pub(crate) fn is_pinned(self) -> bool {
        self.start & Self::PINNED != 0
    }

    pub(crate) fn unpinned(self) -> Self {
        Self { start: self.start & !Self::PINNED, end: self.end }
    }
}

const GROWTH: usize = 1 << 12;

/// For each byte, the positions of its set bits.
static SET_BITS: [[u32; 8]; 256] = {
    let (mut table, mut at) = ([[0; 8]; 256], 0);
    while at < 256 * 8 {
        let (byte, bit) = (at / 8, at % 8);
        if byte >> bit & 1 != 0 {
            table[byte][(byte % (1usize << bit)).count_ones() as usize] = bit as u32;
        }
        at += 1;
    }
    table
};

/// A growing list of byte positions that can take all the set bits of a mask at once.
#[derive(Default)]
pub(crate) struct Positions {
    slots: Vec<u32>,
    len: usize,
}

impl Positions {
    pub fn as_slice(&self) -> &[u32] {
        &self.slots[..self.len]
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    #[inline(always)]
    pub fn push(&mut self, position: usize) {
        self.push_if(position, true);
    }

    /// Avoids a branch on a condition that cannot be predicted.
    #[inline(always)]
    pub fn push_if(&mut self, position: usize, wanted: bool) {
        self.spare()[0] = position as u32;
        self.len += usize::from(wanted);
    }

    /// Writes eight slots for each byte, past the true count: a loop over the set bits mispredicts every time.
    #[inline(always)]
    pub fn push_bits(&mut self, base: usize, bits: u64) {
        let (spare, mut count) = (self.spare(), 0);
        for (index, byte) in bits.to_le_bytes().into_iter().enumerate() {
            let base = (base + 8 * index) as u32;
            spare[count..count + 8].copy_from_slice(&SET_BITS[usize::from(byte)].map(|bit| base + bit));
            count += byte.count_ones() as usize;
        }
        self.len += count;
    }

    #[inline(always)]
    fn spare(&mut self) -> &mut [u32] {
        if self.slots.len() < self.len + 64 {
            self.grow();
        }
        &mut self.slots[self.len..self.len + 64]
    }

    #[cold]
    fn grow(&mut self) {
        self.slots.resize(self.len + self.len.min(GROWTH) + 128, 0);
    }
}

/// The non-empty pieces that a text was cut into.
#[derive(Default)]
pub(crate) struct Pieces {
    pub starts: Positions,
    pub ends: Positions,
}

impl Pieces {
    pub fn clear(&mut self) {
        self.truncate(0);
    }

    /// Empties the list, with room for any pieces of `text`.
    #[inline]
    pub fn reset(&mut self, text: &str) -> Result<(), TryReserveError> {
        self.clear();
        self.reserve(text.len())
    }

    /// Makes room for `more` pieces, so that a lack of memory is no abort.
    #[inline]
    pub fn reserve(&mut self, more: usize) -> Result<(), TryReserveError> {
        for Positions { slots, len } in [&mut self.starts, &mut self.ends] {
            let room = *len + more + 2 * GROWTH;
            if *len + more > GROWTH && slots.capacity() < room {
                slots.try_reserve(room - slots.len())?;
            }
        }
        Ok(())
    }

    /// There are at least `len`.
    pub fn truncate(&mut self, len: usize) {
        (self.starts.len, self.ends.len) = (len, len);
    }

    #[inline]
    pub fn push(&mut self, start: usize, end: usize) {
        self.starts.push_if(start, start < end);
        self.ends.push_if(end, start < end);
    }

    pub fn bounds(&self) -> Bounds<'_> {
        Bounds { starts: self.starts.as_slice(), ends: self.ends.as_slice() }
    }
}

/// Where each piece of a text starts and ends.
#[derive(Clone, Copy)]
pub struct Bounds<'a> {
    pub starts: &'a [u32],
    pub ends: &'a [u32],
}

impl<'a> Bounds<'a> {
    /// The pieces between consecutive `cuts`, of which there is at least one.
    pub fn between(cuts: &'a [u32]) -> Self {
        Self { starts: &cuts[..cuts.len() - 1], ends: &cuts[1..] }
    }

    pub fn len(self) -> usize {
        self.starts.len()
    }

    pub fn is_empty(self) -> bool {
        self.starts.is_empty()
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> Range<usize> {
        self.starts[index] as usize..self.ends[index] as usize
    }

    #[inline(always)]
    pub fn split_at(self, index: usize) -> (Self, Self) {
        let (starts, ends) = (self.starts.split_at(index), self.ends.split_at(index));
        (Self { starts: starts.0, ends: ends.0 }, Self { starts: starts.1, ends: ends.1 })
    }

    pub fn iter(self) -> impl Iterator<Item = Range<usize>> + 'a {
        self.starts.iter().zip(self.ends).map(|(&start, &end)| start as usize..end as usize)
    }

    pub fn chunks(self, size: usize) -> impl Iterator<Item = Self> {
        self.starts.chunks(size).zip(self.ends.chunks(size)).map(|(starts, ends)| Self { starts, ends })
    }
}
