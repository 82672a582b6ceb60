//! BPE on words of any length, such as proteins and genomes, a window at a time.
//!
//! A list of tokens is the encoding of its text exactly if each two neighbours are the encoding of theirs: the first
//! merge across a boundary would be the best one in that pair alone too. So two encodings that overlap in a whole
//! token can be spliced there. A window starts some tokens before the end of the last one, and counts if it gives
//! the first of those again. A long word is cut into stretches, whose windows merge in step, and mended at the seams.

use std::ops::Range;

use super::grid::Grid;
use super::lanes::{Lane, Lanes};
use crate::error::Result;
use crate::model::bpe::{Bpe, Merges, NO_MERGE, Word};
use crate::model::vocab::Vocab;
use crate::runtime::{interrupt, memory};
use crate::text::span::Span;

const WIDTH: usize = 64;
const WINDOW: usize = WIDTH - 2;
/// Together they stay in the CPU's first cache.
const LANES: usize = 24;
/// The end of a window seldom changes a token that stands this far back.
const OVERLAP: usize = 3;
const STRETCH: Range<usize> = 256..4096;

#[derive(Clone, Copy, Default)]
struct Token {
    id: u32,
    /// Past its last symbol.
    end: u32,
}

/// Symbols that are encoded as if they were a word. Their tokens are stored from the index of the first.
struct Stretch {
    symbols: Range<usize>,
    /// In the end, zero if windows could not encode it.
    tokens: usize,
    /// How many of those stand before the next window.
    settled: usize,
}

/// Words to merge, and then their tokens.
#[derive(Default)]
pub(super) struct Windows {
    ids: Vec<u32>,
    /// Where each symbol ends in its piece. It may be empty if spans are not wanted.
    ends: Vec<u32>,
    /// The caller's name for each word, and its symbols; after [`Self::merge`], its tokens.
    words: Vec<(usize, Range<usize>)>,
    tokens: Vec<Token>,
    stretches: Vec<Stretch>,
    lanes: Vec<Lane<WIDTH>>,
    plain: Word,
    mended: Vec<Token>,
}

impl Windows {
    pub fn clear(&mut self) {
        self.ids.clear();
        self.ends.clear();
        self.words.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Adds a word, by the ids of its symbols and where they end.
    #[inline]
    pub fn push(
        &mut self,
        owner: usize,
        ids: impl ExactSizeIterator<Item = u32>,
        ends: impl Iterator<Item = u32>,
    ) -> Result<()> {
        let start = self.ids.len();
        self.ids.try_reserve(ids.len()).and(self.ends.try_reserve(ids.len()))?;
        self.ids.extend(ids);
        self.ends.extend(ends);
        memory::push(&mut self.words, (owner, start..self.ids.len()))
    }

    /// Each word's owner and tokens.
    pub fn words(&self) -> impl Iterator<Item = (usize, impl ExactSizeIterator<Item = (u32, Span)>)> {
        self.words.iter().map(move |(owner, tokens)| {
            let mut start = 0;
            let tokens = self.tokens[tokens.clone()].iter().map(move |&Token { id, end }| {
                let end = self.ends.get(end as usize - 1).copied().unwrap_or(0);
                (id, Span { start: std::mem::replace(&mut start, end), end })
            });
            (*owner, tokens)
        })
    }

    pub fn merge(&mut self, lanes: &Lanes, bpe: &Bpe, vocab: &Vocab) -> Result<()> {
        let (count, merges) = (self.ids.len(), &bpe.merges);
        self.tokens.try_reserve(count.saturating_sub(self.tokens.len()))?;
        self.tokens.resize(count.max(self.tokens.len()), Token::default());
        // A power of two, so that a run of one letter has a boundary at each seam.
        let longest = (count / LANES).next_power_of_two().clamp(STRETCH.start, STRETCH.end);
        self.stretches.clear();
        self.stretches.try_reserve(count / longest + self.words.len())?;
        for (_, word) in &self.words {
            let stretches = word.clone().step_by(longest).map(|start| start..word.end.min(start + longest));
            self.stretches.extend(stretches.map(|symbols| Stretch { symbols, tokens: 0, settled: 0 }));
        }
        self.merge_stretches(lanes, lanes.grid(bpe, vocab, count), merges)?;
        let mut next = 0;
        for at in 0..self.words.len() {
            let symbols = self.words[at].1.clone();
            let stretches = next..next + symbols.len().div_ceil(longest);
            next = stretches.end;
            self.words[at].1 = self.join(stretches, merges)?;
        }
        Ok(())
    }

    fn merge_stretches(&mut self, kernels: &Lanes, grid: Option<&Grid>, merges: &Merges) -> Result<()> {
        self.lanes.resize(LANES, Lane::default());
        let mut waiting = 0..self.stretches.len();
        let mut running: Vec<_> = waiting.by_ref().take(LANES).collect();
        while !running.is_empty() {
            for (lane, &stretch) in self.lanes.iter_mut().zip(&running) {
                let stretch = &self.stretches[stretch];
                let start = stretch.end_of(stretch.settled, &self.tokens);
                let ids = &self.ids[start..stretch.symbols.end.min(start + WINDOW)];
                match grid {
                    Some(grid) => lane.load_ids(ids, |left, right| grid.get(left, right)),
                    None => lane.load_ids(ids, |left, right| merges.table.get(left, right)),
                }
            }
            kernels.merge(&merges.table, &mut self.lanes[..running.len()], NO_MERGE);
            for at in (0..running.len()).rev() {
                if self.splice(at, running[at]) {
                    running.swap_remove(at);
                    running.extend(waiting.next());
                }
            }
            interrupt::tick(WINDOW * running.len())?;
        }
        Ok(())
    }

    /// Takes a merged window, or steps further back for the next. Tells whether the stretch is done.
    #[inline]
    fn splice(&mut self, lane: usize, index: usize) -> bool {
        let stretch = &mut self.stretches[index];
        let (start, first) = (stretch.end_of(stretch.settled, &self.tokens), stretch.symbols.start);
        let found = || self.lanes[lane].ends().map(|(id, end)| Token { id, end: start as u32 + end });
        let again = self.tokens[first + stretch.settled].end;
        if stretch.settled == 0 || found().next().is_some_and(|token| token.end == again) {
            let slots = self.tokens[first + stretch.settled..].iter_mut();
            stretch.tokens = stretch.settled + found().zip(slots).map(|(token, slot)| *slot = token).count();
            stretch.settled = stretch.tokens.saturating_sub(OVERLAP);
        } else {
            stretch.settled = stretch.settled.saturating_sub(2);
        }
        let reached = stretch.end_of(stretch.tokens, &self.tokens);
        if reached < stretch.symbols.end
            && reached - stretch.end_of(stretch.settled, &self.tokens) > WINDOW * 7 / 8
        {
            // Tokens this long leave a window no room to advance.
            stretch.tokens = 0;
            return true;
        }
        reached == stretch.symbols.end
    }

    /// Gives the tokens of the word that has these stretches.
    fn join(&mut self, mut stretches: Range<usize>, merges: &Merges) -> Result<Range<usize>> {
        let start = self.stretches[stretches.start].symbols.start;
        // Where no seam holds, as in a run of one letter, ever more stretches are merged anew at once.
        let (mut tokens, mut stride) = (start..start, 1);
        while !stretches.is_empty() {
            let Stretch { symbols: Range { start, .. }, tokens: count, .. } = self.stretches[stretches.start];
            let far = self.stretches[stretches.end.min(stretches.start + stride) - 1].symbols.end;
            let holds;
            (tokens.end, holds) = match tokens.is_empty() && count > 0 {
                true => (start + count, true),
                false => self.mend(tokens.clone(), start..start + count, far, merges)?,
            };
            (stretches.start, stride) =
                if holds { (stretches.start + 1, 1) } else { (stretches.start + stride, 2 * stride) };
        }
        Ok(tokens)
    }

    /// Joins the encodings of two neighbouring texts, each stored from its first symbol. Tells where the result ends,
    /// and whether it kept any of `right`. If not, it goes on to the symbol `far`.
    fn mend(
        &mut self,
        left: Range<usize>,
        right: Range<usize>,
        far: usize,
        merges: &Merges,
    ) -> Result<(usize, bool)> {
        let (mut back, mut on) = (OVERLAP, OVERLAP);
        loop {
            let (from, to) = (left.end - back.min(left.len()), right.start + on);
            let end_before = |at: usize| self.tokens[at - 1].end as usize;
            let start = if from == left.start { from } else { end_before(from) };
            self.merge_plainly(start..if to < right.end { end_before(to) } else { far }, merges)?;
            let [first, last_but_one] =
                [0, self.mended.len().saturating_sub(2)].map(|at| self.mended[at].end);
            let left_holds = from == left.start || first == self.tokens[from].end;
            let right_holds = to >= right.end || last_but_one == self.tokens[to - 2].end;
            if left_holds && right_holds {
                let (end, kept) = (from + self.mended.len(), to.min(right.end)..right.end);
                self.tokens.copy_within(kept.clone(), end);
                self.tokens[from..end].copy_from_slice(&self.mended);
                return Ok((end + kept.len(), !kept.is_empty()));
            }
            (back, on) = (if left_holds { back } else { 4 * back }, if right_holds { on } else { 4 * on });
        }
    }

    /// Leaves the tokens in `mended`.
    fn merge_plainly(&mut self, symbols: Range<usize>, merges: &Merges) -> Result<()> {
        let tokens = self.plain.merge_symbols(&self.ids[symbols.clone()], merges)?;
        self.mended.clear();
        self.mended.try_reserve(symbols.len())?;
        self.mended.extend(tokens.map(|(id, span)| Token { id, end: symbols.start as u32 + span.end }));
        interrupt::tick(symbols.len())
    }
}

impl Stretch {
    /// Where its first `count` tokens end.
    #[inline(always)]
    fn end_of(&self, count: usize, tokens: &[Token]) -> usize {
        if count == 0 { self.symbols.start } else { tokens[self.symbols.start + count - 1].end as usize }
    }
}
