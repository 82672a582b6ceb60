//! Hands BPE's new pieces to the lanes, or to the windows if they are long, and packs their tokens as cells.

use std::ops::Range;

use super::gaps::Gaps;
use super::lanes::Lane;
use super::lookup::{Lookup, PieceKind};
use super::places;
use super::speller::Spelling;
use super::windows::Windows;
use crate::error::Result;
use crate::model::bpe::NO_MERGE;
use crate::runtime::interrupt;
use crate::stages::sink::Sink;
use crate::text::span::Span;

#[derive(Default)]
pub(super) struct LaneMemory {
    narrow: Vec<Lane>,
    windows: Windows,
    spelling: Spelling,
}

impl Lookup<'_> {
    pub(super) fn start_merging(&mut self, kind: PieceKind) {
        self.lanes.windows.clear();
        self.lanes.spelling.admits_unknown = !self.is_tracked;
        self.lanes.spelling.keeps_bytes = self.late_rank(kind).is_some();
    }

    /// Appends a cell for each byte of a superword's fragment that no lane takes.
    pub(super) fn leave_unmerged(&self, piece: &str, out: &mut Vec<u32>) -> Result<()> {
        out.try_reserve(2 * piece.len())?;
        if let Some(lanes) = &self.words.lanes {
            pack(lanes.speller.symbols.of_bytes(piece), self.is_tracked, out);
        }
        Ok(())
    }

    /// The rank from which merges are left for later, when the fragments of a superword have been joined.
    pub(super) fn late_rank(&self, kind: PieceKind) -> Option<u32> {
        self.words.superwords.filter(|_| kind == PieceKind::Fragment)
    }

    /// Under `ignore_merges`. Most words that are tokens merge to themselves, which is quicker than looking them up.
    pub(super) fn keep_whole_words(&self, text: &str, kind: PieceKind, gaps: &mut Gaps) {
        let whole_words = self.words.lanes.as_ref().and_then(|lanes| lanes.whole_words.as_ref());
        let Some(whole_words) = whole_words.filter(|_| kind == PieceKind::Words) else { return };
        for &index in &gaps.fresh {
            let (piece, cells) = (&text[gaps.list[index].piece.range()], &mut gaps.cells[index]);
            if cells.len() > 1 + usize::from(self.is_tracked)
                && let Some(id) = whole_words.id(&self.model.vocab, piece)
            {
                gaps.list[index].is_ambiguous = self.could_be_part(piece);
                if !gaps.list[index].is_part {
                    *cells =
                        pack([(id, Span::new(0, piece.len()))].into_iter(), self.is_tracked, &mut gaps.found);
                }
            }
        }
    }

    #[inline]
    pub(super) fn load_lane(&mut self, lane: usize, piece: &str, owner: usize) -> bool {
        let (Some(lanes), Some(bpe)) = (&self.words.lanes, self.model.as_bpe()) else { return false };
        let LaneMemory { narrow, spelling, .. } = self.lanes;
        if narrow.len() == lane {
            narrow.push(Lane::default());
        }
        narrow[lane].owner = owner as u32;
        lanes.load(bpe, &self.model.vocab, piece, spelling, &mut narrow[lane])
    }

    pub(super) fn run_lanes(&mut self, count: usize, kind: PieceKind, gaps: &mut Gaps) {
        let (Some(lanes), Some(bpe), 1..) = (&self.words.lanes, self.model.as_bpe(), count) else { return };
        let limit = self.late_rank(kind).unwrap_or(NO_MERGE);
        lanes.merge(&bpe.merges.table, &mut self.lanes.narrow[..count], limit);
        for lane in &self.lanes.narrow[..count] {
            gaps.cells[lane.owner as usize] = pack(lane.tokens(), self.is_tracked, &mut gaps.found);
        }
    }

    /// False if the piece must take the plain way.
    pub(super) fn load_window(&mut self, piece: &str, owner: usize) -> Result<bool> {
        let (Some(lanes), Some(bpe)) = (&self.words.lanes, self.model.as_bpe()) else { return Ok(false) };
        let LaneMemory { windows, spelling, .. } = self.lanes;
        if !self.words.has_windows || !lanes.speller.spell(bpe, &self.model.vocab, piece, spelling) {
            return Ok(false);
        }
        let (ids, ends) = (&spelling.ids[1..][..spelling.len], &spelling.starts[2..][..spelling.len]);
        windows.push(owner, ids.iter().copied(), ends.iter().copied())?;
        interrupt::tick(piece.len()).map(|()| true)
    }

    fn merged_windows(&mut self) -> Result<&Windows> {
        if let (Some(lanes), Some(bpe)) = (&self.words.lanes, self.model.as_bpe()) {
            self.lanes.windows.merge(lanes, bpe, &self.model.vocab)?;
        }
        Ok(&self.lanes.windows)
    }

    pub(super) fn run_windows(&mut self, gaps: &mut Gaps) -> Result<()> {
        if !self.lanes.windows.is_empty() {
            let tracked = self.is_tracked;
            for (owner, tokens) in self.merged_windows()?.words() {
                gaps.found.try_reserve(2 * tokens.len())?;
                gaps.cells[owner] = pack(tokens, tracked, &mut gaps.found);
            }
        }
        Ok(())
    }

    /// Goes on merging the superwords, from the tokens of their fragments.
    pub(super) fn merge_late(&mut self, gaps: &mut Gaps) -> Result<()> {
        self.lanes.windows.clear();
        for &index in &gaps.cut {
            let cells = &gaps.found[gaps.cells[index].clone()];
            let ids = cells.iter().copied().step_by(1 + usize::from(self.is_tracked));
            self.lanes.windows.push(index, ids, places::ends(if self.is_tracked { cells } else { &[] }))?;
        }
        self.run_windows(gaps)
    }

    /// Pushes the tokens of a piece that cells cannot hold.
    pub fn encode_uncached(&mut self, piece: &str, kind: PieceKind, sink: &mut Sink) -> Result<()> {
        let whole_words = self.words.lanes.as_ref().and_then(|lanes| lanes.whole_words.as_ref());
        self.start_merging(kind);
        if self.stages.guard().is_some()
            || whole_words.is_some_and(|it| it.id(&self.model.vocab, piece).is_some())
            || !self.load_window(piece, 0)?
        {
            return self.encode_guarded(piece, kind, sink);
        }
        for (_, tokens) in self.merged_windows()?.words() {
            sink.reserve(tokens.len())?;
            tokens.for_each(|(id, span)| sink.push(id, span));
        }
        sink.word += 1;
        Ok(())
    }
}

/// Appends the cells of a piece that is one word, and tells where they are.
#[inline(always)]
fn pack(tokens: impl Iterator<Item = (u32, Span)>, tracked: bool, out: &mut Vec<u32>) -> Range<usize> {
    let start = out.len();
    if tracked {
        places::pack_word(tokens, out)
    } else {
        out.extend(tokens.map(|(id, _)| id))
    }
    start..out.len()
}
