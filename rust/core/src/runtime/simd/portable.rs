//! The back end for any CPU.

use super::operations::{Block, Simd};

#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Simd for Portable {
    #[inline(always)]
    fn min(self, values: &[u32; 32]) -> u32 {
        values.iter().fold(u32::MAX, |least, &value| least.min(value))
    }

    #[inline(always)]
    fn translate(self, table: &[u8; 128], block: &Block) -> Block {
        block.map(|byte| table.get(usize::from(byte)).copied().unwrap_or(0x80))
    }

    #[inline(always)]
    fn flagged(self, block: &Block, flag: u8) -> u64 {
        let (words, _) = block.as_chunks::<8>();
        words.iter().enumerate().fold(0, |mask, (index, word)| {
            let ones = (u64::from_le_bytes(*word) >> flag.trailing_zeros()) & 0x0101_0101_0101_0101;
            // The product gathers the eight low bits in its top byte.
            mask | (ones.wrapping_mul(0x0102_0408_1020_4080) >> 56) << (index * 8)
        })
    }
}
