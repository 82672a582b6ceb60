//! Hands BPE's new pieces to the lanes, or to the windows if they are long, and packs their tokens as cells.

use std::ops::Range;

use super::gaps::{Gaps, PieceKind};
use super::lanes::{LANES, Lane, Lanes};
use super::places;
use super::select::Words;
use super::speller::Spelling;
use super::windows::Windows;
use crate::error::Result;
use crate::model::Model;
use crate::model::bpe::{Bpe, NO_MERGE};
use crate::model::vocab::Vocab;
use crate::runtime::interrupt;
use crate::stages::sink::Sink;
use crate::text::span::Span;

#[derive(Default)]
pub(super) struct MergeMemory {
    narrow: Vec<Lane>,
    loaded: usize,
    windows: Windows,
    spelling: Spelling,
}

#[derive(Clone, Copy)]
pub(super) struct Merger<'a> {
    words: &'a Words,
    lanes: &'a Lanes,
    bpe: &'a Bpe,
    vocab: &'a Vocab,
    is_tracked: bool,
    /// The rank from which merges are left for later, when the fragments of a superword have been joined.
    late: Option<u32>,
}

impl<'a> Merger<'a> {
    #[inline]
    pub fn start(
        words: &'a Words,
        model: &'a Model,
        kind: PieceKind,
        is_tracked: bool,
        memory: &mut MergeMemory,
    ) -> Option<Self> {
        let late = words.superwords.filter(|_| kind == PieceKind::Fragment);
        memory.windows.clear();
        (memory.loaded, memory.spelling.admits_unknown, memory.spelling.keeps_bytes) =
            (0, !is_tracked, late.is_some());
        Some(Self {
            words,
            lanes: words.lanes.as_ref()?,
            bpe: model.as_bpe()?,
            vocab: &model.vocab,
            is_tracked,
            late,
        })
    }

    /// Takes the piece of a gap, which has its cells after [`Self::finish`]. False if it must take the plain way.
    #[inline(always)]
    pub fn add(self, piece: &str, gap: usize, gaps: &mut Gaps, memory: &mut MergeMemory) -> Result<bool> {
        let MergeMemory { narrow, loaded, spelling, .. } = memory;
        if narrow.len() == *loaded {
            narrow.push(Lane::default());
        }
        narrow[*loaded].owner = gap as u32;
        if self.lanes.load(self.bpe, self.vocab, piece, spelling, &mut narrow[*loaded]) {
            *loaded += 1;
            if *loaded == LANES {
                self.run_lanes(gaps, memory);
            }
        } else if self.late.is_some() {
            gaps.found.try_reserve(2 * piece.len())?;
            gaps.cells[gap] = self.pack(self.lanes.speller.symbols.of_bytes(piece), &mut gaps.found);
        } else {
            return self.load_window(piece, gap, memory);
        }
        Ok(true)
    }

    pub fn finish(self, gaps: &mut Gaps, memory: &mut MergeMemory) -> Result<()> {
        if memory.loaded > 0 {
            self.run_lanes(gaps, memory);
        }
        if !memory.windows.is_empty() {
            memory.windows.merge(self.lanes, self.bpe, self.vocab)?;
            for (gap, tokens) in memory.windows.words() {
                gaps.found.try_reserve(2 * tokens.len())?;
                gaps.cells[gap] = self.pack(tokens, &mut gaps.found);
            }
        }
        Ok(())
    }

    /// Goes on merging the superwords, from the tokens of their fragments.
    pub fn merge_late(self, gaps: &mut Gaps, memory: &mut MergeMemory) -> Result<()> {
        memory.windows.clear();
        for &gap in &gaps.cut {
            let cells = &gaps.found[gaps.cells[gap].clone()];
            let ids = cells.iter().copied().step_by(1 + usize::from(self.is_tracked));
            memory.windows.push(gap, ids, places::ends(if self.is_tracked { cells } else { &[] }))?;
        }
        self.finish(gaps, memory)
    }

    /// Under `ignore_merges`. Most words that are tokens merge to themselves, which is quicker than looking them up.
    pub fn keep_whole_words(self, text: &str, gaps: &mut Gaps) {
        let Some(whole_words) = &self.lanes.whole_words else { return };
        for &index in &gaps.fresh {
            let (gap, cells) = (&mut gaps.list[index], &mut gaps.cells[index]);
            let piece = &text[gap.piece.range()];
            if cells.len() > 1 + usize::from(self.is_tracked)
                && let Some(id) = whole_words.id(self.vocab, piece)
            {
                gap.is_ambiguous = self.words.could_be_part(piece, self.is_tracked);
                if !gap.is_part {
                    *cells = self.pack([(id, Span::new(0, piece.len()))].into_iter(), &mut gaps.found);
                }
            }
        }
    }

    /// Pushes the tokens of one piece at once. False if it must take the plain way.
    pub fn encode(self, piece: &str, sink: &mut Sink, memory: &mut MergeMemory) -> Result<bool> {
        let is_token = self.lanes.whole_words.as_ref().is_some_and(|it| it.id(self.vocab, piece).is_some());
        if is_token || !self.load_window(piece, 0, memory)? {
            return Ok(false);
        }
        memory.windows.merge(self.lanes, self.bpe, self.vocab)?;
        for (_, tokens) in memory.windows.words() {
            sink.reserve(tokens.len())?;
            tokens.for_each(|(id, span)| sink.push(id, span));
        }
        sink.word += 1;
        Ok(true)
    }

    fn run_lanes(self, gaps: &mut Gaps, memory: &mut MergeMemory) {
        let loaded = &mut memory.narrow[..std::mem::take(&mut memory.loaded)];
        self.lanes.merge(&self.bpe.merges.table, loaded, self.late.unwrap_or(NO_MERGE));
        for lane in loaded {
            gaps.cells[lane.owner as usize] = self.pack(lane.tokens(), &mut gaps.found);
        }
    }

    #[inline(never)]
    fn load_window(self, piece: &str, gap: usize, memory: &mut MergeMemory) -> Result<bool> {
        let MergeMemory { windows, spelling, .. } = memory;
        if !self.words.has_windows || !self.lanes.speller.spell(self.bpe, self.vocab, piece, spelling) {
            return Ok(false);
        }
        let (ids, ends) = (&spelling.ids[1..][..spelling.len], &spelling.starts[2..][..spelling.len]);
        windows.push(gap, ids.iter().copied(), ends.iter().copied())?;
        interrupt::tick(piece.len()).map(|()| true)
    }

    /// Appends the cells of a piece that is one word, and tells where they are.
    #[inline(always)]
    fn pack(self, tokens: impl Iterator<Item = (u32, Span)>, out: &mut Vec<u32>) -> Range<usize> {
        let start = out.len();
        if self.is_tracked {
            places::pack_word(tokens, out)
        } else {
            out.extend(tokens.map(|(id, _)| id))
        }
        start..out.len()
    }
}
