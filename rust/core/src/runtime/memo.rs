//! Tables that fill as they are used, shared between threads without a lock.
//!
//! Two threads may compute one entry, and both store the same value. So a fork can never inherit a
//! table in a bad state, and loading pays nothing for entries that no text needs.

use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};

use super::simd::prefetch;

/// Seven bits for every code point.
pub(crate) struct CharMemo(Box<[AtomicU8; Self::SIZE]>);

impl CharMemo {
    const SIZE: usize = char::MAX as usize + 1;
    const FILLED: u8 = 0x80;

    pub fn new() -> Self {
        Self(bytemuck::zeroed_box())
    }

    #[inline(always)]
    pub fn get(&self, code: u32, compute: impl FnOnce(char) -> u8) -> u8 {
        match self.0[code as usize].load(Relaxed) {
            0 => self.fill(code, compute),
            entry => entry & !Self::FILLED,
        }
    }

    #[cold]
    fn fill(&self, code: u32, compute: impl FnOnce(char) -> u8) -> u8 {
        let value = char::from_u32(code).map_or(0, compute);
        self.0[code as usize].store(value | Self::FILLED, Relaxed);
        value
    }
}

/// Up to 15 bytes, with their length and three flag bits in the sixteenth. Held as words, since the
/// compiler would copy an array of bytes in many small moves.
#[derive(Clone, Copy)]
pub(crate) struct Short([u64; 2]);

impl Short {
    const FILLED: u8 = 0x80;
    pub const FLAGS: [u8; 3] = [0x10, 0x20, 0x40];

    pub fn new(bytes: &[u8], flags: u8) -> Option<Self> {
        let mut text = [0; 15];
        text.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(Self::pack(text, bytes.len(), flags))
    }

    pub fn empty(flags: u8) -> Self {
        Self::pack([0; 15], 0, flags)
    }

    fn pack(text: [u8; 15], len: usize, flags: u8) -> Self {
        let mut block = [len as u8 | flags | Self::FILLED; 16];
        block[..15].copy_from_slice(&text);
        Self(bytemuck::cast(block))
    }

    #[inline(always)]
    pub fn block(self) -> [u8; 16] {
        bytemuck::cast(self.0)
    }

    #[inline(always)]
    fn last_byte(self) -> u8 {
        (u64::from_le(self.0[1]) >> 56) as u8
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        usize::from(self.last_byte() & 0x0F)
    }

    #[inline(always)]
    pub fn has(self, flags: u8) -> bool {
        self.last_byte() & flags != 0
    }
}

pub(crate) type ShortSlot = [AtomicU64; 2];

/// A [`Short`] for every index below a bound.
pub(crate) struct ShortMemo<Slots = Box<[ShortSlot]>>(Slots);

impl<Slots: Deref<Target = [ShortSlot]>> ShortMemo<Slots> {
    pub fn new(zeroed: Slots) -> Self {
        Self(zeroed)
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Short> {
        let [low, high] = self.0.get(index)?;
        let high = high.load(Acquire);
        (high != 0).then(|| Short([low.load(Relaxed), high]))
    }

    #[inline(always)]
    pub fn prefetch(&self, index: usize) {
        prefetch(self.0.as_ptr().wrapping_add(index));
    }

    #[inline(always)]
    pub fn lacks(&self, index: usize) -> bool {
        self.0.get(index).is_some_and(|[_, high]| high.load(Relaxed) == 0)
    }

    /// Returns false for an index past the bound.
    pub fn set(&self, index: usize, value: Short) -> bool {
        let Some([low, high]) = self.0.get(index) else { return false };
        low.store(value.0[0], Relaxed);
        high.store(value.0[1], Release);
        true
    }
}
