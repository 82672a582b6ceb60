//! SentencePiece's normalizer, skipping the characters that it leaves as they are.
//!
//! A character stays unless a key of the map or a user's symbol starts there. Few are keys by themselves, and the
//! others start one only before a few followers, such as combining marks.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::error::Result;
use crate::runtime::simd::{self, Kernel, Level, Simd, bits, low_bits};
use crate::stages::normalize::{Normalize, SentencePiece};
use crate::text::align::Rewrite;
use crate::text::unicode::multibyte_at;

// In the table of ASCII.
const CHANGES: u8 = 1;
const SPACE: u8 = 2;
// In an entry, whose other bits stand for followers.
const FILLED: u64 = 1;
const STOPS: u64 = 2;

pub(super) struct Inert {
    plain: SentencePiece,
    ascii: [u8; 128],
    /// By code point, filled on first use.
    entries: Box<[AtomicU64]>,
    level: Level,
}

impl Inert {
    pub fn new(plain: SentencePiece, level: Level) -> Self {
        let ascii = std::array::from_fn(|byte| match byte as u8 {
            byte if may_change_before_ascii(&plain, byte.into()) => CHANGES,
            b' ' => SPACE,
            _ => 0,
        });
        Self { plain, ascii, entries: bytemuck::zeroed_slice_box(1 << 16), level }
    }

    #[inline(always)]
    fn entry(&self, code: u32) -> u64 {
        match self.entries.get(code as usize).map(|entry| entry.load(Relaxed)) {
            None => STOPS,
            Some(0) => self.fill(code),
            Some(entry) => entry,
        }
    }

    #[cold]
    fn fill(&self, code: u32) -> u64 {
        let c = char::from_u32(code).unwrap_or_default();
        let mut key = c.to_string().into_bytes();
        let entry = if may_change_before_ascii(&self.plain, c) {
            STOPS
        } else {
            self.followers(c.len_utf8(), &mut key)
        };
        self.entries[code as usize].store(entry | FILLED, Relaxed);
        entry
    }

    /// The bits of the characters beyond ASCII with which a key goes on, after the first `len` bytes of `key`.
    fn followers(&self, len: usize, key: &mut Vec<u8>) -> u64 {
        let bytes = match key[len..] {
            _ if !self.plain.has_key_along(key) => return 0,
            [] => 0xC0..=0xFF,
            [0xF0..=0xFF] => return !STOPS,
            [..0xE0, _] | [_, _, _] => return follower_bit(multibyte_at(key, len).0),
            _ => 0x80..=0xBF,
        };
        bytes.fold(0, |bits, byte| {
            key.push(byte);
            let more = self.followers(len, key);
            key.pop();
            bits | more
        })
    }

    fn write(&self, text: &str, is_spaced: bool, out: &mut Rewrite) -> Result<bool> {
        self.plain.write(text, is_spaced, out, |from, drops_spaces| {
            self.level.run(Skip { inert: self, text, from, drops_spaces })
        })
    }
}

impl Normalize for Inert {
    fn apply(&self, text: &str, out: &mut Rewrite) -> Result<bool> {
        self.write(text, false, out)
    }

    fn apply_spaced(&self, text: &str, out: &mut Rewrite) -> Result<bool> {
        self.write(text, true, out)
    }

    fn past_the_start(&self) -> Option<&dyn Normalize> {
        Some(self)
    }
}

fn may_change_before_ascii(plain: &SentencePiece, c: char) -> bool {
    let own = c.to_string().into_bytes();
    plain.may_start_symbol(own[0])
        || plain.has_key_along(&own)
            && (0..0x80).any(|next| plain.has_key_along(&[&own[..], &[next]].concat()))
}

#[inline(always)]
fn follower_bit(code: u32) -> u64 {
    4 << ((u64::from(code.wrapping_mul(0x9E37_79B9)) * 62) >> 32)
}

/// Finds where the inert text from `from` ends.
struct Skip<'a> {
    inert: &'a Inert,
    text: &'a str,
    from: usize,
    drops_spaces: bool,
}

impl Kernel for Skip<'_> {
    type Output = usize;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> usize {
        let Self { inert, text, from, drops_spaces } = self;
        let (bytes, mut after_space) = (text.as_bytes(), u64::from(drops_spaces));
        // The entry of the last character beyond ASCII, and where it ended.
        let mut last = (0, from);
        for at in (from..bytes.len()).step_by(64) {
            let block = simd::load(bytes, at);
            let kinds = simd.translate(&inert.ascii, &block);
            let spaces = simd.flagged(&kinds, SPACE);
            let stops = simd.flagged(&kinds, CHANGES) | spaces & (spaces << 1 | after_space);
            let len = (stops.trailing_zeros() as usize).min(bytes.len() - at);
            for lead in bits(simd.flagged(&block, 0x80) & simd.flagged(&block, 0x40) & low_bits(len)) {
                let (start, (code, width)) = (at + lead, multibyte_at(bytes, at + lead));
                let before = if last.1 == start { last.0 } else { inert.entry(bytes[start - 1].into()) };
                last = (inert.entry(code), start + width);
                if before & follower_bit(code) != 0 {
                    return text.floor_char_boundary(start - 1);
                } else if last.0 & STOPS != 0 {
                    return start;
                }
            }
            if len < 64 {
                return at + len;
            }
            after_space = spaces >> 63;
        }
        bytes.len()
    }
}
