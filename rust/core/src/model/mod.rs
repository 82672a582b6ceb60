//! The models, which turn one word into tokens.

pub(crate) mod bpe;
mod scores;
mod trie;
pub(crate) mod unigram;
pub(crate) mod vocab;
mod word_level;
mod word_piece;

pub use scores::respell_scores;

use crate::error::{Error, Result};
use crate::model::vocab::Vocab;
use crate::plan;
use crate::stages::sink::Sink;

pub(crate) struct Model {
    pub vocab: Vocab,
    pub kind: Kind,
}

pub(crate) enum Kind {
    Bpe(Box<bpe::Bpe>),
    WordLevel(word_level::WordLevel),
    WordPiece(word_piece::WordPiece),
    Unigram(unigram::Unigram),
}

#[derive(Default)]
pub(crate) struct Scratch {
    pub bpe: Option<Box<bpe::Word>>,
    lattice: Vec<unigram::Best>,
}

impl Model {
    /// `vocab` and `merges` are the file's own JSON.
    pub fn load(model: &plan::Model, vocab: &str, merges: &str) -> Result<Self> {
        let (vocab, scores) = match *model {
            plan::Model::Unigram { exact_scores, .. } => scores::read(vocab, exact_scores)?,
            _ => (Vocab::from_json(vocab)?, Vec::new()),
        };
        let kind = match model {
            plan::Model::Bpe(options) => Kind::Bpe(Box::new(bpe::Bpe::new(options, &vocab, merges)?)),
            plan::Model::WordLevel { unk_token } => {
                Kind::WordLevel(word_level::WordLevel::new(&vocab, unk_token))
            }
            plan::Model::WordPiece { unk_token, prefix, max_chars } => {
                Kind::WordPiece(word_piece::WordPiece::new(&vocab, unk_token, prefix, *max_chars))
            }
            &plan::Model::Unigram { unk_id, byte_fallback, .. } => {
                Kind::Unigram(unigram::Unigram::new(&vocab, scores, unk_id, byte_fallback)?)
            }
        };
        Ok(Self { vocab, kind })
    }

    /// Pushes the tokens of the non-empty `word`, with spans relative to it.
    pub fn encode(&self, word: &str, sink: &mut Sink) -> Result<()> {
        sink.reserve(word.len())?;
        match &self.kind {
            Kind::Bpe(model) => model.encode(&self.vocab, word, sink),
            Kind::WordLevel(model) => model.encode(&self.vocab, word, sink),
            Kind::WordPiece(model) => model.encode(word, sink),
            Kind::Unigram(model) => model.encode(&self.vocab, word, sink).map(drop),
        }?;
        sink.word += 1;
        Ok(())
    }

    pub fn as_bpe(&self) -> Option<&bpe::Bpe> {
        if let Kind::Bpe(bpe) = &self.kind { Some(bpe) } else { None }
    }

    pub fn as_unigram(&self) -> Option<&unigram::Unigram> {
        if let Kind::Unigram(unigram) = &self.kind { Some(unigram) } else { None }
    }

    pub fn unk_id(&self) -> Option<u32> {
        match &self.kind {
            Kind::Bpe(model) => model.unk.as_ref()?.id,
            Kind::WordLevel(model) => model.unk.id,
            Kind::WordPiece(model) => model.unk.id,
            Kind::Unigram(model) => model.unk_id,
        }
    }

    /// Whether some text is an error, for want of an unknown token.
    pub fn can_fail(&self) -> bool {
        self.unk_id().is_none() && self.as_bpe().is_none_or(|bpe| bpe.unk.is_some())
    }

    pub fn is_random(&self) -> bool {
        self.as_bpe().is_some_and(|bpe| bpe.options.dropout > 0.0)
    }
}

/// The unknown token that a file names. It may be missing from the vocabulary until it is needed.
pub(crate) struct Unk {
    token: String,
    pub id: Option<u32>,
}

impl Unk {
    fn new(vocab: &Vocab, token: &str) -> Self {
        Self { token: token.into(), id: vocab.id(token) }
    }

    fn id_for(&self, text: &str) -> Result<u32> {
        self.id.ok_or_else(|| {
            let shown: String = text.chars().take(40).collect();
            Error::Encode(format!(
                "{shown:?} needs the unknown token {:?}, which is not in the vocabulary",
                self.token
            ))
        })
    }
}
