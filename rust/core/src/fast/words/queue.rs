//! The gaps of several texts, gathered so that they are filled together.
//!
//! One text has too few new words to merge side by side.

use super::gaps::{BLOCK, Gaps, PieceKind};
use super::lookup::Lookup;
use super::prose::Prose;
use super::table::PADDING;
use crate::error::Result;
use crate::stages::sink::Sink;
use crate::text::span::{Bounds, Span};

#[derive(Default)]
pub(crate) struct Queue {
    gaps: Box<Gaps>,
    /// What the texts had from their first gap to their last.
    text: String,
    owners: Vec<usize>,
    /// How many pieces were looked up. Opening the gaps moves their ids, which should still be in the CPU's cache.
    pieces: usize,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.owners.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.pieces > BLOCK * 3 / 4 || self.text.len() > 1 << 17
    }

    pub fn clear(&mut self) {
        self.gaps.list.clear();
        self.text.clear();
        self.owners.clear();
        self.pieces = 0;
    }

    /// Appends the ids that are known, and tells how many pieces must wait.
    #[inline]
    pub(super) fn push(
        &mut self,
        lookup: &Lookup,
        padded: &str,
        pieces: Bounds,
        parts: Option<&Prose>,
        owner: usize,
        ids: &mut Vec<u32>,
    ) -> Result<usize> {
        self.pieces += pieces.len();
        lookup.copy_known(padded, pieces, PieceKind::Words, ids, &mut self.gaps, |_| ())?;
        let new = &mut self.gaps.list[self.owners.len()..];
        parts.inspect(|parts| parts.mark(new));
        let (Some(first), Some(last)) = (new.first(), new.last()) else { return Ok(0) };
        let (from, kept) = (first.piece.start as usize, self.text.len());
        let text = &padded[from..last.piece.end as usize];
        self.text.try_reserve(text.len() + PADDING.len())?;
        self.text.push_str(text);
        self.owners.try_reserve(new.len())?;
        for gap in &mut *new {
            gap.piece =
                Span::new(gap.piece.start as usize - from, gap.piece.end as usize - from).shifted(kept);
            self.owners.push(owner);
        }
        Ok(new.len())
    }

    /// Puts the ids where they belong in the sink, and adds their number to the count of their owner.
    pub(super) fn flush(&mut self, lookup: &mut Lookup, sink: &mut Sink, counts: &mut [usize]) -> Result<()> {
        self.text.push_str(PADDING);
        lookup.fill(&self.text, PieceKind::Words, &mut self.gaps, sink)?;
        self.owners.iter().zip(&self.gaps.cells).for_each(|(&owner, cells)| counts[owner] += cells.len());
        self.gaps.open(&mut sink.ids)
    }
}
