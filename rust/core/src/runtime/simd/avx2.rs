//! The x86-64 back end.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::operations::{Block, Kernel, Simd};

/// Proof that the CPU has AVX2 and the bit instructions of its generation.
#[derive(Clone, Copy)]
pub(crate) struct Avx2(());

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        let supported = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt");
        supported.then_some(Self(()))
    }

    #[inline]
    pub(super) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn with_features<K: Kernel>(simd: Avx2, kernel: K) -> K::Output {
            kernel.run(simd)
        }
        // SAFETY: `self` exists only if `detect` found these features.
        unsafe { with_features(self, kernel) }
    }
}

impl Simd for Avx2 {
    #[inline(always)]
    fn min(self, values: &[u32; 32]) -> u32 {
        let [a, b, c, d]: [__m256i; 4] = cast(*values);
        // SAFETY: `self` proves AVX2, and these instructions touch no memory.
        unsafe {
            let eight = _mm256_min_epu32(_mm256_min_epu32(a, b), _mm256_min_epu32(c, d));
            let four = _mm_min_epu32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256::<1>(eight));
            let two = _mm_min_epu32(four, _mm_shuffle_epi32::<0b1110>(four));
            _mm_cvtsi128_si32(_mm_min_epu32(two, _mm_shuffle_epi32::<1>(two))) as u32
        }
    }

    #[inline(always)]
    fn translate(self, table: &[u8; 128], block: &Block) -> Block {
        let rows: [__m128i; 8] = cast(*table);
        let mut halves: [__m256i; 2] = cast(*block);
        for half in &mut halves {
            // SAFETY: `self` proves AVX2, and these instructions touch no memory.
            unsafe {
                let mut found = _mm256_and_si256(*half, _mm256_set1_epi8(i8::MIN));
                let (mut column, mut before) = (*half, _mm_setzero_si128());
                // Each row undoes the one before, until the byte is negative, for which a shuffle gives zero.
                for row in rows {
                    let change = _mm256_broadcastsi128_si256(_mm_xor_si128(row, before));
                    found = _mm256_xor_si256(found, _mm256_shuffle_epi8(change, column));
                    (column, before) = (_mm256_subs_epi8(column, _mm256_set1_epi8(16)), row);
                }
                *half = found;
            }
        }
        cast(halves)
    }

    #[inline(always)]
    fn flagged(self, block: &Block, flag: u8) -> u64 {
        let [low, high]: [__m256i; 2] = cast(*block);
        // SAFETY: `self` proves AVX2, and these instructions touch no memory.
        unsafe {
            let to_top = _mm_cvtsi32_si128(flag.leading_zeros() as i32);
            let low = _mm256_movemask_epi8(_mm256_sll_epi16(low, to_top)) as u32;
            let high = _mm256_movemask_epi8(_mm256_sll_epi16(high, to_top)) as u32;
            u64::from(low) | u64::from(high) << 32
        }
    }
}

#[inline(always)]
pub(super) fn prefetch<T>(place: *const T) {
    // SAFETY: every x86-64 CPU has this instruction, and it is only a hint.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(place.cast()) }
}
