//! A compiled tokenizer.

use std::borrow::Cow;

use crate::batch::Encoder;
use crate::decode::{self, Decoder};
use crate::error::{Error, Result};
use crate::fast::{Report, Verdict};
use crate::pipeline::Pipeline;
use crate::plan::Plan;
use crate::stages::added::Added;

/// Immutable, and safe to share between threads.
pub struct Engine {
    pub encoder: Encoder,
    pub(crate) decoder: Decoder,
    verdicts: Vec<Verdict>,
}

impl Engine {
    /// All three arguments are JSON: the plan, and the file's own tables.
    pub fn from_json(plan: &[u8], vocab: &[u8], merges: &[u8]) -> Result<Self> {
        let plan = serde_json::from_slice(plan)
            .map_err(|error| Error::Config(format!("a setting is out of range: {error}")))?;
        let text = |bytes| {
            simdutf8::basic::from_utf8(bytes)
                .map_err(|_| Error::Config("the model's tables are not UTF-8".into()))
        };
        Self::new(&plan, text(vocab)?, text(merges)?)
    }

    pub fn new(plan: &Plan, vocab: &str, merges: &str) -> Result<Self> {
        let mut report = Report::new(&plan.tuning);
        let pipeline = Pipeline::new(plan, vocab, merges, &mut report)?;
        let decoder = Decoder::new(plan, &pipeline, &mut report)?;
        Ok(Self { encoder: Encoder::new(pipeline, plan), decoder, verdicts: report.verdicts })
    }

    pub fn verdicts(&self) -> &[Verdict] {
        &self.verdicts
    }

    /// `buffer` is working memory, which the text may borrow.
    pub fn decode<'a>(
        &self,
        ids: &[u32],
        skip_special: bool,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Cow<'a, str>> {
        self.decoder.decode(&self.encoder.pipeline, ids, skip_special, buffer)
    }

    /// The model's own tokens, in the order of the file.
    pub fn model_vocab(&self) -> impl Iterator<Item = (&str, u32)> {
        self.encoder.pipeline.model.vocab.iter()
    }

    pub fn model_vocab_size(&self) -> usize {
        self.encoder.pipeline.model.vocab.len()
    }

    pub fn added_tokens(&self) -> &[Added] {
        self.encoder.pipeline.added.all()
    }

    pub fn vocab_size(&self) -> usize {
        let vocab = &self.encoder.pipeline.model.vocab;
        vocab.len()
            + self.added_tokens().iter().filter(|added| vocab.id(&added.token.content).is_none()).count()
    }

    pub fn token_to_id(&self, token: &str) -> Option<u32> {
        let Pipeline { added, model, .. } = &self.encoder.pipeline;
        added.by_content(token).map(|added| added.id).or_else(|| model.vocab.id(token))
    }

    pub fn id_to_token(&self, id: u32) -> Option<&str> {
        decode::token(&self.encoder.pipeline, id, false)
    }

    pub fn unk_id(&self) -> Option<u32> {
        self.encoder.pipeline.model.unk_id()
    }

    /// Whether results depend on the seed.
    pub fn is_random(&self) -> bool {
        self.encoder.pipeline.model.is_random()
    }
}
