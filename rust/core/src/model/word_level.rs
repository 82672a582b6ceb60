//! WordLevel: a word is one token, or unknown.

use super::hidden::Hidden;
use super::unk::Unk;
use crate::error::Result;
use crate::model::vocab::Vocab;
use crate::stages::sink::Sink;
use crate::text::span::Span;

pub(crate) struct WordLevel {
    pub(super) unk: Unk,
}

impl WordLevel {
    pub(super) fn new(vocab: &Vocab, unk_token: &str) -> Self {
        Self { unk: Unk::new(vocab, unk_token) }
    }

    pub(super) fn encode(&self, vocab: &Vocab, hidden: Hidden, word: &str, sink: &mut Sink) -> Result<()> {
        let span = Span::new(0, word.len());
        let id = match hidden.visible(vocab.id(word)) {
            Some(id) => id,
            None => {
                sink.note_unknown(span, false);
                self.unk.id_for(word)?
            }
        };
        sink.push(id, span);
        Ok(())
    }
}
