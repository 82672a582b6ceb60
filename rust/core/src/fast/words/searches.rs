//! Lets Unigram search its new pieces together, so that their waits for the trie overlap.

use super::gaps::{Gaps, PieceKind};
use super::places::take_cells;
use crate::error::Result;
use crate::model::hidden::Hidden;
use crate::model::{Model, ModelMemory};
use crate::runtime::memory;
use crate::stages::sink::Sink;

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

    /// Takes the next word of a gap, which has its cells after [`Self::finish`].
    pub fn add(&mut self, word: &str, gap: usize) -> Result<()> {
        self.text.try_reserve(word.len())?;
        self.text.push_str(word);
        memory::push(&mut self.words, (gap, self.text.len()))?;
        self.memory.matches.push(word, ' ')
    }

    pub fn finish(&mut self, model: &Model, kind: PieceKind, gaps: &mut Gaps, sink: &mut Sink) -> Result<()> {
        let (Some(unigram), mut start) = (model.as_unigram(), 0) else { return Ok(()) };
        for words in self.words.chunk_by(|a, b| a.0 == b.0) {
            let (mark, first, mut is_settled) = (sink.mark(), gaps.found.len(), true);
            for &(_, end) in words {
                let word = &self.text[std::mem::replace(&mut start, end)..end];
                sink.reserve_for(word)?;
                is_settled &=
                    unigram.encode_next(&model.vocab, Hidden::NONE, word, sink, &mut self.memory)?;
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
