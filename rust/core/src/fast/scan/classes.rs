//! One class byte for each byte of text.

use crate::runtime::memo::CharMemo;
use crate::runtime::simd::{self, Block, Simd, bits, low_bits};
use crate::text::unicode::multibyte_at;

/// The whole class of every byte of a character but its first.
pub(super) const CONTINUATION: u8 = 0x80;

/// `\p{N}`, the one class that the patterns of every family share.
pub(super) const NUMBER: u8 = 4;

pub(super) struct Classes {
    ascii: [u8; 128],
    others: CharMemo,
    /// Gives a character up to seven flags.
    define: Box<dyn Fn(char) -> u8 + Send + Sync>,
}

impl Classes {
    pub fn new(define: impl Fn(char) -> u8 + Send + Sync + 'static) -> Self {
        let ascii = std::array::from_fn(|byte| define(char::from(byte as u8)));
        Self { ascii, others: CharMemo::new(), define: Box::new(define) }
    }

    /// Fills `out` for the first `len` bytes of `text`, followed by 64 zeros. Tells about how many characters are not ASCII.
    #[inline(always)]
    pub fn classify<S: Simd>(&self, simd: S, text: &[u8], len: usize, out: &mut [u8]) -> usize {
        let mut others = 0;
        for at in (0..len).step_by(64) {
            let block = simd::load(text, at);
            let out = &mut out[at..at + 64];
            out.copy_from_slice(&simd.translate(&self.ascii, &block));
            for lead in bits(simd.flagged(&block, 0x80) & simd.flagged(&block, 0x40)) {
                out[lead] = self.others.get(multibyte_at(text, at + lead).0, &self.define);
                others += 1;
            }
        }
        out[len..len + 64].fill(0);
        others
    }
}

/// The classes of 64 bytes that start at a character.
pub(super) struct Window<'a, S> {
    simd: S,
    block: &'a Block,
    pub continuation: u64,
}

impl<'a, S: Simd> Window<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, classes: &'a [u8], at: usize) -> Self {
        let block = classes[at..].first_chunk().expect("the classes are padded");
        Self { simd, block, continuation: simd.flagged(block, CONTINUATION) }
    }

    #[inline(always)]
    pub fn as_ascii(&self) -> Self {
        Self { continuation: 0, ..*self }
    }

    /// The first bytes of the characters that have `flag`.
    #[inline(always)]
    pub fn leads(&self, flag: u8) -> u64 {
        self.simd.flagged(self.block, flag)
    }

    /// All their bytes. One shift of such a mask then tells what the character before is.
    #[inline(always)]
    pub fn all(&self, flag: u8) -> u64 {
        let leads = self.leads(flag);
        leads | extend(leads << 1 & self.continuation, self.continuation)
    }

    /// The first byte of each character of `all` that is followed by one of `next`.
    #[inline(always)]
    pub fn last_before(&self, all: u64, next: u64) -> u64 {
        let inside = self.continuation;
        (0..3).fold(all & next >> 1, |bytes, _| (bytes & !inside) | (bytes & inside) >> 1)
    }

    /// The first byte of the character after each of `leads`.
    #[inline(always)]
    pub fn next_chars(&self, leads: u64) -> u64 {
        (leads << 1).wrapping_add(self.continuation) & !self.continuation
    }
}

/// Extends each of `seeds` to the end of the run of `runs` that it lies in, by the carry of an addition.
#[inline(always)]
pub(super) fn extend(seeds: u64, runs: u64) -> u64 {
    ((seeds.wrapping_add(runs) ^ runs) & runs) | seeds
}

/// The first bit of each run of set bits.
#[inline(always)]
pub(super) fn run_starts(mask: u64) -> u64 {
    mask & !(mask << 1)
}

/// Those of `starts` whose run of `runs` is not followed by one of `meets`.
#[inline(always)]
pub(super) fn unless_run_meets(mut starts: u64, runs: u64, meets: u64) -> u64 {
    for end in bits(starts.wrapping_add(runs) & !runs & meets) {
        starts &= !(1 << (starts & low_bits(end)).ilog2());
    }
    starts
}

/// The starts of the groups of up to `most` digits.
#[inline(always)]
pub(super) fn digit_groups<S: Simd>(window: &Window<S>, number: u64, most: usize) -> u64 {
    if most == 1 {
        return number & !window.continuation;
    }
    let (mut starts, mut groups) = (0, run_starts(number));
    while groups != 0 {
        starts |= groups;
        groups = (0..most).fold(groups, |digits, _| window.next_chars(digits) & number);
    }
    starts
}
