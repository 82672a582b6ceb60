//! What a model is built from: tokens, and their scores or merges.

use super::bpe::MergeList;
use super::scores;
use super::vocab::{Vocab, VocabBuilder};
use crate::error::{Error, Result};
use crate::plan;
use crate::runtime::memory;

/// Generous bounds on what reading and indexing take, for each byte of JSON and for each of its entries.
const BYTES_PER_BYTE: usize = 2;
const BYTES_PER_ENTRY: usize = 64;

pub struct Tables {
    pub(super) vocab: Vocab,
    pub(super) scores: Vec<f64>,
    pub(super) merges: MergeList,
}

impl Tables {
    /// Tokens in the order of their ids. Unigram needs a score for each, and BPE takes merges by rank, as
    /// the ids of the left token, the right one and the result.
    pub fn new<'a>(
        tokens: impl Iterator<Item = &'a str>,
        scores: Vec<f64>,
        merges: impl Iterator<Item = [u32; 3]>,
    ) -> Result<Self> {
        let mut vocab = VocabBuilder::default();
        tokens.for_each(|token| vocab.push_text(token));
        let (vocab, mut list) = (vocab.build_in_order(), MergeList::default());
        for ids in merges {
            if let Some(id) = ids.iter().find(|&&id| id as usize >= vocab.len()) {
                return Err(Error::Config(format!("a merge names the id {id}, which has no token")));
            }
            list.push(ids);
        }
        Ok(Self { vocab, scores, merges: list })
    }

    /// `vocab` and `merges` are a tokenizer.json's own.
    pub fn from_json(model: &plan::Model, vocab: &[u8], merges: &[u8]) -> Result<Self> {
        let room = |json: &[u8]| {
            json.len() * BYTES_PER_BYTE + memchr::memchr_iter(b',', json).count() * BYTES_PER_ENTRY
        };
        memory::ensure(room(vocab) + room(merges))?;
        let text = |bytes| {
            simdutf8::basic::from_utf8(bytes)
                .map_err(|_| Error::Config("the model's tables are not UTF-8".into()))
        };
        let (vocab, scores) = match *model {
            plan::Model::Unigram { exact_scores, .. } => scores::read(text(vocab)?, exact_scores)?,
            plan::Model::SentencePiece(plan::PieceModel {
                algorithm: plan::PieceAlgorithm::Unigram, ..
            }) => scores::read(text(vocab)?, false)?,
            _ => (Vocab::from_json(text(vocab)?)?, Vec::new()),
        };
        let merges = match model {
            plan::Model::Bpe(options) => MergeList::from_json(text(merges)?, &vocab, options.prefix.len())?,
            _ => MergeList::default(),
        };
        Ok(Self { vocab, scores, merges })
    }
}
