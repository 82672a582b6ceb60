//! Turns pieces into cells: ids, or ids with places if the sink is tracked.
//!
//! The table's loop copies the pieces that it knows, and leaves gaps. Of those, some are in its arena, some
//! repeat, some fall into fragments that are looked up in turn, and what remains is encoded side by side:
//! by `merging.rs` under BPE, and by `searches.rs` under Unigram.

use std::sync::Arc;

use super::cache::{Cache, has_room};
use super::gaps::{BLOCK, Gaps, PieceKind, Shares};
use super::known::{Gap, Known};
use super::merging::{MergeMemory, Merger};
use super::places::{self, take_cells};
use super::searches::{Searches, UNSETTLED};
use super::select::Words;
use super::table::{INLINE_BYTES, LONGEST_KEY, Table};
use crate::error::Result;
use crate::model::hidden::{Hidden, Reserved};
use crate::model::unigram::LONGEST_CUT_WORD;
use crate::model::{Model, ModelMemory};
use crate::runtime::interrupt;
use crate::runtime::pool::Spare;
use crate::stages::sink::Sink;
use crate::stages::split::{SplitStep, Start, Walker};
use crate::text::span::Bounds;

/// The plain stages that pieces go through.
#[derive(Clone, Copy)]
pub(crate) struct Stages<'a> {
    pub steps: &'a [SplitStep],
    pub model: &'a Model,
    /// A piece that gives one of these is never cached, so a hit is right with a guard and without.
    pub reserved: Option<&'a Reserved>,
    /// No word may give one.
    pub guarded: bool,
    /// For ids alone, and for ids with places.
    pub caches: &'a [Cache; 2],
}

impl<'a> Stages<'a> {
    pub fn guard(self) -> Option<&'a Reserved> {
        self.reserved.filter(|_| self.guarded)
    }
}

/// What a [`Lookup`] borrows.
#[derive(Default)]
pub(super) struct LookupMemory {
    tables: [Option<Arc<Table>>; 2],
    fragment_gaps: Spare<Box<Gaps>>,
    merging: MergeMemory,
    searches: Searches,
    walker: Walker,
    pub model: ModelMemory,
}

pub(super) struct Lookup<'a> {
    words: &'a Words,
    stages: Stages<'a>,
    model: &'a Model,
    table: &'a Table,
    fragment_gaps: &'a mut Spare<Box<Gaps>>,
    merging: &'a mut MergeMemory,
    searches: &'a mut Searches,
    walker: &'a mut Walker,
    model_memory: &'a mut ModelMemory,
}

impl<'a> Lookup<'a> {
    #[inline]
    pub fn new(
        words: &'a Words,
        stages: Stages<'a>,
        tracked: bool,
        has_gaps: bool,
        memory: &'a mut LookupMemory,
    ) -> Result<Self> {
        let LookupMemory { tables, fragment_gaps, merging, searches, walker, model: model_memory } = memory;
        let which = usize::from(tracked);
        let table =
            stages.caches[which].refresh(&mut tables[which], words.cache_entries.unwrap_or(1), has_gaps)?;
        Ok(Self {
            words,
            stages,
            model: stages.model,
            table,
            fragment_gaps,
            merging,
            searches,
            walker,
            model_memory,
        })
    }

    /// Appends the cells of the pieces that are known to `out`, and notes a gap for each of the others.
    /// `text` is padded. `passed` is told the length of `out` after each piece.
    #[inline]
    pub fn copy_known(
        &self,
        text: &str,
        pieces: Bounds,
        kind: PieceKind,
        out: &mut Vec<u32>,
        gaps: &mut Gaps,
        passed: impl FnMut(usize),
    ) -> Result<()> {
        let alternate = kind != PieceKind::Words && self.tells_words_from_parts();
        let Gaps { list: gaps, missed, .. } = gaps;
        Known { table: self.table, text: text.as_bytes(), alternate, out, gaps, missed }.copy(pieces, passed)
    }

    /// Whether the same text can encode differently as a word and as part of one.
    fn tells_words_from_parts(&self) -> bool {
        self.words.superwords.is_some() || self.model.as_bpe().is_none_or(|bpe| bpe.options.ignore_merges)
    }

    /// Finds the cells of every gap. The sink lends its memory, and is left as it was.
    #[inline(never)]
    pub fn fill(&mut self, text: &str, kind: PieceKind, gaps: &mut Gaps, sink: &mut Sink) -> Result<()> {
        self.find_known(text.as_bytes(), gaps);
        if gaps.fresh.is_empty() {
            return Ok(());
        }
        gaps.cut.clear();
        gaps.heads.clear();
        gaps.fragments.clear();
        self.searches.clear();
        let merger = Merger::start(self.words, self.model, kind, sink.tracked, self.merging);
        for at in 0..gaps.fresh.len() {
            let index = gaps.fresh[at];
            let span = gaps.list[index].piece;
            let (piece, start) = (&text[span.range()], gaps.found.len());
            if sink.tracked && piece.len() > places::LONGEST_PIECE {
                gaps.found.extend(places::PLAIN);
                gaps.cells[index] = start..gaps.found.len();
            } else if kind != PieceKind::Fragment
                && self.cut(piece, span.start, sink.tracked, &mut gaps.heads, &mut gaps.fragments)?
            {
                gaps.cut.push(index);
            } else if !match merger {
                Some(merger) => merger.add(piece, index, gaps, self.merging)?,
                None => self.add_search(piece, kind, index, sink)?,
            } {
                let gap = &mut gaps.list[index];
                gap.is_ambiguous =
                    self.words.could_be_part(piece, sink.tracked) && self.tells_words_from_parts();
                let kind = if gap.is_part { PieceKind::Stretch } else { kind };
                self.encode_to_cells(piece, kind, &mut gaps.found, sink)?;
                gaps.cells[index] = start..gaps.found.len();
            }
        }
        match merger {
            Some(merger) => merger.finish(gaps, self.merging)?,
            None => self.searches.finish(self.model, kind, gaps, sink)?,
        }
        let of_words = merger.filter(|_| kind == PieceKind::Words);
        of_words.inspect(|merger| merger.keep_whole_words(text, gaps));
        self.join_fragments(text, gaps, sink)?;
        if let Some(merger) = of_words.filter(|_| self.words.superwords.is_some() && !gaps.cut.is_empty()) {
            merger.merge_late(gaps, self.merging)?;
            merger.keep_whole_words(text, gaps);
        }
        self.remember(text, kind, gaps, sink)?;
        for &(index, earlier) in &gaps.repeats {
            gaps.cells[index] = gaps.cells[earlier].clone();
        }
        Ok(())
    }

    /// Settles the gaps that the cache has after all, and sorts the others into fresh ones and repeats.
    fn find_known(&self, text: &[u8], gaps: &mut Gaps) {
        let Gaps { list, stored, cells, found, recent, fresh, repeats, .. } = gaps;
        recent.resize(BLOCK, 0);
        stored.clear();
        cells.clear();
        found.clear();
        fresh.clear();
        repeats.clear();
        stored.extend(list.iter().map(|gap| self.table.find(&gap.probe)));
        for (index, (Gap { probe, piece, is_part, .. }, &stored)) in list.iter().zip(&*stored).enumerate() {
            let start = found.len();
            let is_known = self.table.read(stored, text, piece.range(), found);
            cells.push(start..found.len());
            if is_known {
                continue;
            }
            let earlier = usize::from(std::mem::replace(&mut recent[probe.hash % BLOCK], index as u16));
            match list[..index].get(earlier) {
                Some(other)
                    if (other.probe, other.is_part) == (*probe, *is_part)
                        && text[other.piece.range()] == text[piece.range()] =>
                {
                    repeats.push((index, earlier));
                }
                _ => fresh.push(index),
            }
        }
    }

    /// Caches the fresh pieces. One that gives a reserved id is encoded again instead, if there is a guard.
    fn remember(&mut self, text: &str, kind: PieceKind, gaps: &mut Gaps, sink: &mut Sink) -> Result<()> {
        let has_room = self.words.cache_entries.is_some() && has_room(self.table);
        let (mut cut, mut offers) = (gaps.cut.iter().peekable(), 0);
        for &index in &gaps.fresh {
            let (Gap { probe, piece: span, is_ambiguous, .. }, cells) =
                (&gaps.list[index], &mut gaps.cells[index]);
            let (piece, found) = (&text[span.range()], &gaps.found[cells.clone()]);
            // A long piece whose fragments are cached is cheap to do again, and unlikely to return.
            let longest = if cut.next_if_eq(&&index).is_some() { 2 * INLINE_BYTES } else { LONGEST_KEY };
            let longest = if *is_ambiguous { 0 } else { longest };
            let mut ids = found.iter().step_by(1 + usize::from(sink.tracked));
            if !self.stages.reserved.is_some_and(|reserved| ids.any(|&id| reserved.contains(id))) {
                offers += usize::from(piece.len() <= longest);
                if piece.len() <= longest && has_room {
                    self.table.insert(probe, text.as_bytes(), span.range(), found);
                }
            } else if self.stages.guarded {
                let (start, mark) = (gaps.found.len(), sink.mark());
                self.encode_guarded(piece, kind, sink)?;
                take_cells(sink, mark, &mut gaps.found)?;
                *cells = start..gaps.found.len();
            }
        }
        self.table.note_offers(if self.words.cache_entries.is_some() { offers } else { 0 });
        Ok(())
    }

    fn cut(
        &self,
        piece: &str,
        start: u32,
        tracked: bool,
        heads: &mut Shares,
        fragments: &mut Shares,
    ) -> Result<bool> {
        let Some(junctions) = &self.words.junctions else { return Ok(false) };
        fragments.pieces.reserve(piece.len())?;
        let is_cut = if self.model.as_unigram().is_some() {
            piece.len() <= LONGEST_CUT_WORD
                && junctions.cut_off_head(piece, start, &mut heads.pieces, &mut fragments.pieces)
        } else {
            let is_worthwhile = piece.len() > 2 * INLINE_BYTES || (piece.len() > 6 && !piece.is_ascii());
            is_worthwhile
                && !self.words.could_be_part(piece, tracked)
                && junctions.cut(piece, start, &mut fragments.pieces)
        };
        if is_cut {
            heads.close();
            fragments.close();
        }
        Ok(is_cut)
    }

    fn join_fragments(&mut self, text: &str, gaps: &mut Gaps, sink: &mut Sink) -> Result<()> {
        if gaps.cut.is_empty() {
            return Ok(());
        }
        let Gaps { list, cells, found, cut, heads, fragments, .. } = gaps;
        // A guard looks at the whole word, once its fragments are joined.
        let guarded = std::mem::take(&mut self.stages.guarded);
        self.fill_shares(text, heads, PieceKind::Words, sink)?;
        self.fill_shares(text, fragments, PieceKind::Fragment, sink)?;
        self.stages.guarded = guarded;
        found.try_reserve(heads.cells.len() + fragments.cells.len())?;
        let may_be_unsettled = self.model.as_unigram().is_some();
        for (share, &index) in cut.iter().enumerate() {
            let ((head_start, head), (starts, rest)) = (heads.get(share), fragments.get(share));
            let (piece, start) = (list[index].piece, found.len());
            if may_be_unsettled && rest.contains(&UNSETTLED) {
                self.encode_to_cells(&text[piece.range()], PieceKind::Words, found, sink)?;
            } else if sink.tracked {
                let starts = head_start.iter().chain(starts).map(|at| at - piece.start);
                places::join([head, rest], starts, found);
            } else {
                found.extend_from_slice(head);
                found.extend_from_slice(rest);
            }
            cells[index] = start..found.len();
        }
        Ok(())
    }

    fn fill_shares(
        &mut self,
        text: &str,
        shares: &mut Shares,
        kind: PieceKind,
        sink: &mut Sink,
    ) -> Result<()> {
        let Shares { pieces, cells, cell_ends, .. } = shares;
        let mut inner = self.fragment_gaps.take();
        cell_ends.try_reserve(pieces.bounds().len())?;
        for pieces in pieces.bounds().chunks(BLOCK) {
            let (done, mut end) = (cell_ends.len(), cells.len());
            let mut before = end;
            // Counts at first, so that each gap changes only one.
            self.copy_known(text, pieces, kind, cells, &mut inner, |len| {
                cell_ends.push(len - std::mem::replace(&mut before, len))
            })?;
            self.fill(text, kind, &mut inner, sink)?;
            let counts = &mut cell_ends[done..];
            inner.list.iter().zip(&inner.cells).for_each(|(gap, cells)| counts[gap.index] = cells.len());
            for count in counts {
                end += *count;
                *count = end;
            }
            inner.open(cells)?;
            interrupt::tick(pieces.len())?;
        }
        self.fragment_gaps.give(inner);
        Ok(())
    }

    fn encode_to_cells(
        &mut self,
        piece: &str,
        kind: PieceKind,
        out: &mut Vec<u32>,
        sink: &mut Sink,
    ) -> Result<()> {
        let mark = sink.mark();
        self.encode_plainly(piece, kind, None, sink)?;
        take_cells(sink, mark, out)
    }

    /// False if the piece must take the plain way.
    fn add_search(&mut self, piece: &str, kind: PieceKind, gap: usize, sink: &mut Sink) -> Result<bool> {
        match kind {
            _ if self.model.as_unigram().is_none() => Ok(false),
            PieceKind::Fragment => self.searches.add(piece, gap).map(|()| true),
            // Spans must go back through the tail.
            _ if sink.tracked => Ok(false),
            _ => {
                let tail = &self.stages.steps[self.words.tail_start..];
                self.walker
                    .walk(tail, piece, Start::INSIDE, sink, &mut |word, _| self.searches.add(word, gap))
                    .map(|()| true)
            }
        }
    }

    /// Pushes the tokens of a piece that cells cannot hold.
    pub fn encode_uncached(&mut self, piece: &str, kind: PieceKind, sink: &mut Sink) -> Result<()> {
        match Merger::start(self.words, self.model, kind, true, self.merging) {
            Some(merger) if self.stages.guard().is_none() && merger.encode(piece, sink, self.merging)? => {
                Ok(())
            }
            _ => self.encode_guarded(piece, kind, sink),
        }
    }

    /// Runs the tail of the pipeline on the piece, under the guard if there is one.
    fn encode_guarded(&mut self, piece: &str, kind: PieceKind, sink: &mut Sink) -> Result<()> {
        self.encode_plainly(piece, kind, self.stages.guard(), sink)
    }

    fn encode_plainly(
        &mut self,
        piece: &str,
        kind: PieceKind,
        guard: Option<&Reserved>,
        sink: &mut Sink,
    ) -> Result<()> {
        let (model, memory) = (self.model, &mut *self.model_memory);
        let tail = &self.stages.steps[self.words.tail_start..];
        self.walker.walk(tail, piece, Start::INSIDE, sink, &mut |word, sink| match model.as_bpe() {
            // No merge builds on a reserved id here, so hiding them changes only a stretch that gives one.
            Some(bpe) if kind != PieceKind::Words => {
                sink.reserve_for(word)?;
                bpe.merge_characters(&model.vocab, Hidden(guard), word, sink, &mut memory.bpe)
                    .map(|()| sink.word += 1)
            }
            _ => model.encode(word, guard, sink, memory),
        })
    }
}
