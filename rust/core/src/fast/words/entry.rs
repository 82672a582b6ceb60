//! One entry of the word cache: half a cache line, with a key of 16 bytes and up to four cells.
//!
//! It is written once and never changed, so a reader that sees its key also sees its cells.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bytemuck::{Zeroable, cast};

pub(super) const INLINE_CELLS: usize = 4;
/// In place of the second half of a key.
pub(super) const FREE: u64 = 0;
pub(super) const BEING_WRITTEN: u64 = 1;
/// The top byte of the last inline cell holds their count.
pub(super) const COUNT_SHIFT: u32 = 56;

/// Mixed with the table's seeds, which leave the last byte alone.
pub(super) type Key = [u64; 2];

#[derive(Zeroable)]
#[repr(C, align(32))]
pub(super) struct Entry {
    key: [AtomicU64; 2],
    /// Two cells in each. If spilled: where they are in the arena, and how many.
    cells: [AtomicU64; 2],
}

impl Entry {
    /// If the second half is that of a key, then the first half and the cells are complete.
    #[inline(always)]
    pub fn key(&self) -> Key {
        let high = self.key[1].load(Acquire);
        [self.key[0].load(Relaxed), high]
    }

    #[inline(always)]
    pub fn cells(&self) -> [u64; 2] {
        [self.cells[0].load(Relaxed), self.cells[1].load(Relaxed)]
    }

    /// False if it is taken.
    #[inline(always)]
    pub fn fill(&self, key: Key, cells: [u64; 2]) -> bool {
        let is_ours = self.key[1].load(Relaxed) == FREE
            && self.key[1].compare_exchange(FREE, BEING_WRITTEN, Relaxed, Relaxed).is_ok();
        if is_ours {
            self.cells.iter().zip(cells).for_each(|(slot, cells)| slot.store(cells, Relaxed));
            self.key[0].store(key[0], Relaxed);
            self.key[1].store(key[1], Release);
        }
        is_ours
    }

    /// Whether it holds the key, and if so its inline cells with their count.
    #[cfg(not(target_arch = "x86_64"))]
    #[inline(always)]
    pub fn read(&self, key: &Key) -> (bool, ([u32; INLINE_CELLS], usize)) {
        (self.key() == *key, unpacked(self.cells()))
    }

    /// The same. It takes fewer instructions than atomics, so more fetches are under way at once.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub fn read(&self, key: &Key) -> (bool, ([u32; INLINE_CELLS], usize)) {
        let (own, cells, count): (__m128i, __m128i, usize);
        // SAFETY: the entry is aligned, and SSE2 is part of x86-64. Loads keep their order there, so a key's
        // second half, which is written last, comes with its cells. Were the first load torn, the first half
        // would be zero, as that of a key is only by guessing the seeds.
        unsafe {
            std::arch::asm!(
                "movdqa {own}, [{entry}]",
                "movdqa {cells}, [{entry} + 16]",
                "movzx {count:e}, byte ptr [{entry} + 31]",
                entry = in(reg) self,
                own = out(xmm_reg) own,
                cells = out(xmm_reg) cells,
                count = lateout(reg) count,
                options(nostack, readonly, preserves_flags),
            );
            let holds = _mm_movemask_epi8(_mm_cmpeq_epi8(own, cast(*key))) == 0xFFFF;
            (holds, (cast(_mm_and_si128(cells, cast(u128::MAX >> 8))), count))
        }
    }
}

/// Inline cells, and their count.
#[inline(always)]
pub(super) fn unpacked([low, high]: [u64; 2]) -> ([u32; INLINE_CELLS], usize) {
    let halves = [low, high & ((1 << COUNT_SHIFT) - 1)];
    let halves = if cfg!(target_endian = "big") { halves.map(|half| half.rotate_left(32)) } else { halves };
    (cast(halves), (high >> COUNT_SHIFT) as usize)
}

#[inline(always)]
pub(super) fn short_key(bytes: [u8; 16], filler: Key, seeds: Key) -> Key {
    // SAFETY: SSE2 is part of x86-64.
    #[cfg(target_arch = "x86_64")]
    return cast(unsafe { _mm_xor_si128(_mm_or_si128(cast(bytes), cast(filler)), cast(seeds)) });
    #[cfg(not(target_arch = "x86_64"))]
    [0, 1].map(|half| (u64::from_le(cast::<_, Key>(bytes)[half]) | filler[half]) ^ seeds[half])
}
