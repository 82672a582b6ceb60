//! Lets Unigram search its new pieces together, so that their waits for the trie overlap.

use super::gaps::Gaps;
use super::lookup::{Lookup, PieceKind, take_cells};
use crate::error::Result;
use crate::model::ModelMemory;
use crate::model::hidden::Hidden;
use crate::runtime::memory;
use crate::stages::sink::Sink;
use crate::stages::split::Start;

/// The one cell of a Unigram fragment whose tokens depend on the rest of its word. Unigram has no such id.
pub(super) const UNSETTLED: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Searches {
    text: String,
    /// The gap of each, and where it ends in the text.
    words: Vec<(usize, usize)>,
    memory: ModelMemory,
}

impl Searches {
    pub fn clear(&mut self) {
        self.text.clear();
        self.words.clear();
        self.memory.matches.clear();
    }
}

impl Lookup<'_> {
    /// Adds a piece to those that Unigram will search together. False if it must take the plain way.
    pub(super) fn load_search(
        &mut self,
        piece: &str,
        kind: PieceKind,
        owner: usize,
        sink: &mut Sink,
    ) -> Result<bool> {
        if self.model.as_unigram().is_none() || (sink.tracked && kind != PieceKind::Fragment) {
            return Ok(false);
        }
        let Searches { text, words, memory } = self.searches;
        let mut add = |word: &str, _: &mut Sink| {
            text.try_reserve(word.len())?;
            text.push_str(word);
            memory::push(words, (owner, text.len()))?;
            memory.matches.push(word, ' ')
        };
        let tail =
            if kind == PieceKind::Fragment { &[] } else { &self.stages.steps[self.words.tail_start..] };
        self.walker.walk(tail, piece, Start::INSIDE, sink, &mut add).map(|()| true)
    }

    pub(super) fn run_searches(&mut self, kind: PieceKind, gaps: &mut Gaps, sink: &mut Sink) -> Result<()> {
        let (Some(unigram), Searches { text, words, memory }) =
            (self.model.as_unigram(), &mut *self.searches)
        else {
            return Ok(());
        };
        let mut start = 0;
        for words in words.chunk_by(|a, b| a.0 == b.0) {
            let (mark, first, mut is_settled) = (sink.mark(), gaps.found.len(), true);
            for &(_, end) in words {
                let word = &text[std::mem::replace(&mut start, end)..end];
                sink.reserve_for(word)?;
                is_settled &= unigram.encode_next(&self.model.vocab, Hidden::NONE, word, sink, memory)?;
                sink.word += 1;
            }
            if is_settled || kind != PieceKind::Fragment {
                take_cells(sink, mark, &mut gaps.found)?;
            } else {
                sink.rewind(mark);
                gaps.found.push(UNSETTLED);
            }
            gaps.cells[words[0].0] = first..gaps.found.len();
        }
        Ok(())
    }
}
