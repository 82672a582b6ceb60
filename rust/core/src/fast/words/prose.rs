//! Cuts Chinese, Japanese and the like at their junctions before the cache sees them.
//!
//! Their pieces are whole clauses, which never repeat, but the fragments of those do.

use super::junctions::Junctions;
use super::known::Gap;
use crate::error::Result;
use crate::runtime::simd::{self, Kernel, Level, Simd, bits, low_bits};
use crate::text::span::Positions;

#[derive(Default)]
pub(super) struct Prose {
    /// A bit for each byte of the last text: where the scanner cut it, and where else it was cut.
    blocks: Vec<[u64; 2]>,
}

impl Prose {
    /// Adds the junctions between characters of three bytes to `cuts`, the last of which ends the padded `text`.
    pub fn cut(
        &mut self,
        junctions: &Junctions,
        level: Level,
        text: &[u8],
        cuts: &mut Positions,
    ) -> Result<()> {
        let len = cuts.as_slice().last().map_or(0, |&end| end as usize);
        self.blocks.clear();
        self.blocks.try_reserve(len / 64 + 1)?;
        self.blocks.resize(len / 64 + 1, [0; 2]);
        cuts.as_slice().iter().for_each(|&cut| self.blocks[cut as usize / 64][0] |= 1 << (cut % 64));
        cuts.clear();
        level.run(Cut { junctions, text, len, blocks: &mut self.blocks, cuts });
        Ok(())
    }

    /// Tells the gaps of the last text whether they are parts of words.
    pub fn mark(&self, gaps: &mut [Gap]) {
        let is_junction = |at: u32| self.blocks[at as usize / 64][1] >> (at % 64) & 1 != 0;
        gaps.iter_mut()
            .for_each(|gap| gap.is_part = is_junction(gap.piece.start) | is_junction(gap.piece.end));
    }
}

/// Whether a cut could have made the piece, which is not empty.
#[inline]
pub(super) fn has_wide_end(piece: &str) -> bool {
    let bytes = piece.as_bytes();
    bytes[0] >> 4 == 0xE || bytes[bytes.len().saturating_sub(3)] >> 4 == 0xE
}

struct Cut<'a> {
    junctions: &'a Junctions,
    text: &'a [u8],
    len: usize,
    blocks: &'a mut [[u64; 2]],
    cuts: &'a mut Positions,
}

impl Kernel for Cut<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { junctions, text, len, blocks, cuts } = self;
        let mut before = 0;
        for ([scanned, added], at) in blocks.iter_mut().zip((0..).step_by(64)) {
            let block = simd::load(text, at);
            let [a, b, c, d] = [
                simd.flagged(&block, 0x80),
                simd.flagged(&block, 0x40),
                simd.flagged(&block, 0x20),
                simd.flagged(&block, 0x10),
            ];
            let wide = a & b & c & !d & low_bits(len - at);
            let mut apart = 0;
            for lead in bits(wide & (wide << 3 | before >> 61) & !*scanned) {
                let pair = text[at + lead - 3..].first_chunk().expect("the text is padded");
                apart |= u64::from(!junctions.joins_wide(pair)) << lead;
            }
            (*added, before) = (apart, wide);
            cuts.push_bits(at, *scanned | apart);
        }
    }
}
