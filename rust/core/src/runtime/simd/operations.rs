//! What a back end offers, and what is written over it.

pub(crate) type Block = [u8; 64];

pub(crate) trait Simd: Copy {
    /// Looks ASCII bytes up in `table`, and turns all others into 0x80.
    fn translate(self, table: &[u8; 128], block: &Block) -> Block;
    /// Bit i of the result tells whether byte i has the single bit `flag`.
    fn flagged(self, block: &Block, flag: u8) -> u64;
    fn min(self, values: &[u32; 32]) -> u32;
}

pub(crate) trait Kernel {
    type Output;
    /// Must be `#[inline(always)]`, with all that it calls, to get the back end's instructions.
    fn run<S: Simd>(self, simd: S) -> Self::Output;
}
