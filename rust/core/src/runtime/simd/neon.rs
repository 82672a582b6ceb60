//! The 64-bit ARM back end. Every such CPU has NEON.
#![allow(unsafe_code)]

use std::arch::aarch64::*;

use bytemuck::cast;

use super::operations::{Block, Simd};

#[derive(Clone, Copy)]
pub(super) struct Neon;

impl Simd for Neon {
    #[inline(always)]
    fn min(self, values: &[u32; 32]) -> u32 {
        let [a, b, c, d, e, f, g, h]: [uint32x4_t; 8] = cast(*values);
        // SAFETY: the target has NEON, and these instructions touch no memory.
        unsafe {
            let halves =
                [vminq_u32(vminq_u32(a, b), vminq_u32(c, d)), vminq_u32(vminq_u32(e, f), vminq_u32(g, h))];
            vminvq_u32(vminq_u32(halves[0], halves[1]))
        }
    }

    #[inline(always)]
    fn translate(self, table: &[u8; 128], block: &Block) -> Block {
        let [low, high]: [uint8x16x4_t; 2] = cast(*table);
        // SAFETY: the target has NEON, and these instructions touch no memory.
        cast(cast::<_, [uint8x16_t; 4]>(*block).map(|bytes| unsafe {
            // An index past a table leaves the byte as it was.
            let found = vqtbx4q_u8(vdupq_n_u8(0x80), low, bytes);
            vqtbx4q_u8(found, high, vsubq_u8(bytes, vdupq_n_u8(64)))
        }))
    }

    #[inline(always)]
    fn flagged(self, block: &Block, flag: u8) -> u64 {
        let weights: uint8x16_t = cast([0x8040_2010_0804_0201u64; 2]);
        // SAFETY: the target has NEON, and these instructions touch no memory.
        unsafe {
            let [a, b, c, d] = cast::<_, [uint8x16_t; 4]>(*block)
                .map(|bytes| vandq_u8(vtstq_u8(bytes, vdupq_n_u8(flag)), weights));
            // Three rounds of adding neighbours gather each eight bytes into one.
            let sums = vpaddq_u8(vpaddq_u8(a, b), vpaddq_u8(c, d));
            vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)))
        }
    }
}

#[inline(always)]
pub(super) fn prefetch<T>(place: *const T) {
    // SAFETY: the instruction is only a hint.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) place, options(nostack, readonly, preserves_flags))
    }
}
