//! The models, which turn one word into tokens.

pub(crate) mod bpe;
pub(crate) mod hidden;
mod matches;
pub(crate) mod running;
mod scores;
pub(crate) mod sentence_piece;
mod tables;
mod trie;
pub(crate) mod unigram;
mod unk;
pub(crate) mod vocab;
mod word_level;
mod word_piece;

pub use bpe::list_merges;
use hashbrown::HashSet;
pub use scores::respell_scores;
pub use tables::Tables;

use crate::error::Result;
use crate::plan;
use crate::runtime::interrupt;
use crate::stages::sink::Sink;
use hidden::{Hidden, Reserved};
use vocab::Vocab;

pub struct Model {
    pub(crate) vocab: Vocab,
    kind: Kind,
}

enum Kind {
    Bpe(Box<bpe::Bpe>),
    WordLevel(word_level::WordLevel),
    WordPiece(word_piece::WordPiece),
    Unigram(unigram::Unigram),
    SentencePiece(sentence_piece::SentencePiece),
}

/// What a thread reuses from word to word.
#[derive(Default)]
pub(crate) struct ModelMemory {
    pub bpe: bpe::Word,
    pub matches: matches::Matches,
    lattice: Vec<unigram::Best>,
    paths: Vec<sentence_piece::Path>,
}

impl Model {
    pub fn new(model: &plan::Model, tables: Tables) -> Result<Self> {
        let Tables { vocab, scores, merges } = tables;
        let kind = match model {
            plan::Model::Bpe(options) => Kind::Bpe(Box::new(bpe::Bpe::new(options, &vocab, merges)?)),
            plan::Model::WordLevel { unk_token } => {
                Kind::WordLevel(word_level::WordLevel::new(&vocab, unk_token))
            }
            plan::Model::WordPiece { unk_token, prefix, max_chars } => {
                Kind::WordPiece(word_piece::WordPiece::new(&vocab, unk_token, prefix, *max_chars)?)
            }
            &plan::Model::Unigram { unk_id, byte_fallback, .. } => {
                Kind::Unigram(unigram::Unigram::new(&vocab, scores, unk_id, byte_fallback)?)
            }
            plan::Model::SentencePiece(plan) => {
                Kind::SentencePiece(sentence_piece::SentencePiece::new(plan, &vocab, &scores)?)
            }
        };
        Ok(Self { vocab, kind })
    }

    /// Pushes the tokens of the non-empty `word`, with spans relative to it.
    ///
    /// Under a `guard`, a word that gives one of its ids is encoded again, as if the vocabulary had none of
    /// them. That is all that `split_special_tokens` does to the model: no other word is affected.
    pub(crate) fn encode(
        &self,
        word: &str,
        guard: Option<&Reserved>,
        sink: &mut Sink,
        memory: &mut ModelMemory,
    ) -> Result<()> {
        sink.reserve_for(word)?;
        let mark = sink.mark();
        self.encode_without(Hidden::NONE, word, sink, memory)?;
        if guard.is_some_and(|guard| sink.ids[mark.tokens..].iter().any(|&id| guard.contains(id))) {
            sink.rewind(mark);
            self.encode_without(Hidden(guard), word, sink, memory)?;
        }
        sink.word += 1;
        interrupt::tick(word.len())
    }

    fn encode_without(
        &self,
        hidden: Hidden,
        word: &str,
        sink: &mut Sink,
        memory: &mut ModelMemory,
    ) -> Result<()> {
        match &self.kind {
            Kind::Bpe(model) => model.encode(&self.vocab, hidden, word, sink, &mut memory.bpe),
            Kind::WordLevel(model) => model.encode(&self.vocab, hidden, word, sink),
            Kind::WordPiece(model) => model.encode(hidden, word, sink),
            Kind::Unigram(model) => {
                memory.matches.clear();
                memory.matches.push(word, ' ')?;
                model.encode_next(&self.vocab, hidden, word, sink, memory).map(drop)
            }
            Kind::SentencePiece(model) => model.encode(&self.vocab, hidden, word, sink, memory),
        }
    }

    /// Those of the `special` ids that some text could give, less the unknown token.
    pub(crate) fn reserved(&self, special: impl Iterator<Item = u32>) -> Option<Reserved> {
        let mut ids: HashSet<_> =
            special.filter(|&id| self.vocab.token(id).is_some() && Some(id) != self.unk_id()).collect();
        if let Some(bpe) = self.as_bpe() {
            bpe.retain_reachable(&self.vocab, &mut ids);
        }
        if let Some(unigram) = self.as_running_unigram() {
            let is_byte = |id| self.vocab.token(id).is_some_and(|token| token.starts_with("<0x"));
            ids.retain(|&id| unigram.finds(id) || is_byte(id));
        }
        Reserved::new(ids)
    }

    /// Its tokens, in the order of the file.
    pub fn tokens(&self) -> impl Iterator<Item = (&str, u32)> {
        self.vocab.iter()
    }

    pub(crate) fn as_bpe(&self) -> Option<&bpe::Bpe> {
        if let Kind::Bpe(bpe) = &self.kind { Some(bpe) } else { None }
    }

    pub(crate) fn as_unigram(&self) -> Option<&unigram::Unigram> {
        if let Kind::Unigram(unigram) = &self.kind { Some(unigram) } else { None }
    }

    pub(crate) fn as_running_unigram(&self) -> Option<&sentence_piece::RunningUnigram> {
        if let Kind::SentencePiece(model) = &self.kind { model.as_unigram() } else { None }
    }

    pub fn unk_id(&self) -> Option<u32> {
        match &self.kind {
            Kind::Bpe(model) => model.unk.as_ref()?.id,
            Kind::WordLevel(model) => model.unk.id,
            Kind::WordPiece(model) => model.unk.id,
            Kind::Unigram(model) => model.unk_id,
            Kind::SentencePiece(model) => Some(model.unk_id),
        }
    }

    /// Whether some text is an error, for want of an unknown token.
    pub(crate) fn can_fail(&self) -> bool {
        self.unk_id().is_none() && self.as_bpe().is_none_or(|bpe| bpe.unk.is_some())
    }

    pub fn is_random(&self) -> bool {
        self.as_bpe().is_some_and(|bpe| bpe.options.dropout > 0.0)
    }
}
