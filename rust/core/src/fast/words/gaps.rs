//! The gaps that the cached path left in its output, and the working memory for filling them.

use std::ops::Range;

use super::known::Gap;
use super::table::Stored;
use crate::error::Result;
use crate::text::span::Pieces;

/// The most pieces of one text that are looked up before their gaps are filled.
pub(super) const BLOCK: usize = 4096;
/// A copy of this fixed size needs no call, and no branch on its length.
const SHORT_RUN: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PieceKind {
    /// Zero or more whole words.
    Words,
    /// Part of a word, which junctions may cut further.
    Stretch,
    /// Part of a word, with no junction left in it.
    Fragment,
}

#[derive(Default)]
pub(super) struct Gaps {
    pub list: Vec<Gap>,
    pub missed: Vec<(usize, usize)>,
    /// For each gap, what the table has by now.
    pub stored: Vec<Stored>,
    /// For each gap, its cells in `found`.
    pub cells: Vec<Range<usize>>,
    pub found: Vec<u32>,
    /// By hash, a gap that may be equal to the next. Stale values do no harm, so it is never cleared.
    pub recent: Vec<u16>,
    /// Gaps whose piece is new, and those that repeat one, with the earlier one.
    pub fresh: Vec<usize>,
    pub repeats: Vec<(usize, usize)>,
    /// New pieces that were cut.
    pub cut: Vec<usize>,
    /// First fragments that still count as words, if the model has such, and all the others.
    pub heads: Shares,
    pub fragments: Shares,
    /// The output from the first gap on, while the gaps are opened.
    moved: Vec<u32>,
}

impl Gaps {
    /// Puts the cells of each gap in their place in `out`, and forgets the gaps.
    pub fn open(&mut self, out: &mut Vec<u32>) -> Result<()> {
        let Self { list, cells, found, moved, .. } = self;
        let Some(&Gap { at: first, .. }) = list.first() else { return Ok(()) };
        let (len, mut copied) = (out.len() - first, 0);
        out.try_reserve(SHORT_RUN + cells.iter().map(Range::len).sum::<usize>())?;
        moved.clear();
        moved.try_reserve(len + SHORT_RUN)?;
        moved.extend_from_slice(&out[first..]);
        moved.extend_from_slice(&[0; SHORT_RUN]);
        out.truncate(first);
        for (gap, cells) in list.iter().zip(&*cells) {
            append(moved, copied..gap.at - first, out);
            append(found, cells.clone(), out);
            copied = gap.at - first;
        }
        append(moved, copied..len, out);
        list.clear();
        Ok(())
    }
}

#[inline(always)]
fn append(cells: &[u32], range: Range<usize>, out: &mut Vec<u32>) {
    match cells[range.start..].first_chunk::<SHORT_RUN>() {
        Some(run) if range.len() <= SHORT_RUN => {
            let end = out.len() + range.len();
            out.extend_from_slice(run);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&cells[range]),
    }
}

/// Pieces and their cells, of which each new piece that was cut has a share.
#[derive(Default)]
pub(super) struct Shares {
    pub pieces: Pieces,
    piece_ends: Vec<usize>,
    pub cells: Vec<u32>,
    /// For each piece, where its cells end.
    pub cell_ends: Vec<usize>,
}

impl Shares {
    pub fn clear(&mut self) {
        self.pieces.clear();
        self.piece_ends.clear();
        self.cells.clear();
        self.cell_ends.clear();
    }

    pub fn close(&mut self) {
        self.piece_ends.push(self.pieces.bounds().len());
    }

    /// Where the pieces of a share start, and its cells.
    #[inline]
    pub fn get(&self, share: usize) -> (&[u32], &[u32]) {
        let end_before = |ends: &[usize], at: usize| at.checked_sub(1).map_or(0, |before| ends[before]);
        let (first, last) = (end_before(&self.piece_ends, share), self.piece_ends[share]);
        let cells = end_before(&self.cell_ends, first)..end_before(&self.cell_ends, last);
        (&self.pieces.bounds().starts[first..last], &self.cells[cells])
    }
}
