//! What the look-up of one block of pieces has found, and the working memory for it.

use std::ops::Range;

use super::table::{BLOCK, Hits, Probe, Stored};
use crate::error::Result;
use crate::text::span::{Pieces, Span};

pub(super) struct Miss {
    pub probe: Probe,
    pub stored: Stored,
    pub piece: Span,
    /// In [`Answers::found`].
    pub cells: Range<usize>,
}

/// The working memory for one block.
pub(super) struct Answers {
    pub hits: Hits,
    pub misses: Vec<Miss>,
    pub found: Vec<u32>,
    /// By hash, a miss that may be equal to the next. Stale values do no harm, so it is never cleared.
    pub recent: [u16; BLOCK],
    /// Misses that are new, and those that repeat one, with the earlier one.
    pub fresh: Vec<usize>,
    pub repeats: Vec<(usize, usize)>,
    /// Misses that are too long for a narrow lane.
    pub long: Vec<usize>,
    /// Misses that were cut.
    pub cut: Vec<usize>,
    /// First fragments that still count as words, if the model has such, and all the others.
    pub heads: Shares,
    pub fragments: Shares,
}

/// Pieces and their cells, of which each miss that was cut has a share.
#[derive(Default)]
pub(super) struct Shares {
    pub pieces: Pieces,
    pub piece_ends: Vec<usize>,
    pub cells: Vec<u32>,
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
        let range = |ends: &[usize]| share.checked_sub(1).map_or(0, |before| ends[before])..ends[share];
        if self.cell_ends.is_empty() {
            return (&[], &[]);
        }
        (&self.pieces.bounds().starts[range(&self.piece_ends)], &self.cells[range(&self.cell_ends)])
    }
}

impl Default for Answers {
    fn default() -> Self {
        let (hits, misses, found, fresh, repeats, long, cut, heads, fragments) = Default::default();
        Self { hits, misses, found, recent: [0; _], fresh, repeats, long, cut, heads, fragments }
    }
}

impl Answers {
    /// Appends the cells of all pieces, in order.
    #[inline]
    pub fn write(&self, out: &mut Vec<u32>) -> Result<()> {
        let (hits, starts) = (self.hits.cells(), self.hits.starts());
        let (len, mut copied) = (usize::from(starts[starts.len() - 1]), 0);
        out.try_reserve(len + SHORT_RUN + self.misses.iter().map(|miss| miss.cells.len()).sum::<usize>())?;
        for (&piece, miss) in self.hits.missed().iter().zip(&self.misses) {
            let at = usize::from(starts[usize::from(piece)]);
            append(hits, copied..at, out);
            append(&self.found, miss.cells.clone(), out);
            copied = at;
        }
        append(hits, copied..len, out);
        Ok(())
    }

    /// Takes counts of pieces, in rising order, and gives how many cells that many pieces have.
    pub fn ends(&self) -> impl FnMut(usize) -> usize {
        let (mut passed, mut extra) = (0, 0);
        move |pieces| {
            while self.hits.missed().get(passed).is_some_and(|&missed| usize::from(missed) < pieces) {
                extra += self.misses[passed].cells.len();
                passed += 1;
            }
            extra + usize::from(self.hits.starts()[pieces])
        }
    }
}

const SHORT_RUN: usize = 16;

/// A copy of fixed size needs no call, and no branch on its length.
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
