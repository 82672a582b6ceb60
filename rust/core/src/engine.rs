//! A tokenizer, put together from parts that other tokenizers may share.

use std::sync::Arc;

use crate::batch::Encoder;
use crate::decode::{Decoder, Detokenizer};
use crate::fast::{Report, Verdict};
use crate::model::Model;
use crate::pipeline::Pipeline;
use crate::plan::{Templates, Tuning};
use crate::splitter::Splitter;
use crate::stages::added::Added;

/// Immutable, and safe to share between threads.
pub struct Engine {
    pub encoder: Encoder,
    pub detokenizer: Detokenizer,
    tuning: Tuning,
    verdicts: Vec<Verdict>,
}

impl Engine {
    /// `splitter` must have been made for `model`. What still holds of `previous` is not built again.
    pub fn new(
        splitter: Arc<Splitter>,
        model: Arc<Model>,
        templates: Arc<Templates>,
        decoder: Arc<Decoder>,
        tuning: Tuning,
        previous: Option<&Self>,
    ) -> Self {
        let previous = previous.filter(|old| old.tuning == tuning).map(|old| &old.encoder.pipeline);
        let pipeline = Pipeline::new(splitter.clone(), model.clone(), &tuning, previous);
        let mut report = Report::new(&tuning);
        report.verdicts.extend(splitter.verdicts.iter().chain(&pipeline.verdicts).cloned());
        let detokenizer = Detokenizer::new(decoder, splitter, model, &mut report);
        let mut verdicts = report.verdicts;
        verdicts.sort_by_key(|verdict| verdict.accelerator);
        Self { encoder: Encoder::new(pipeline, templates, &tuning), detokenizer, tuning, verdicts }
    }

    pub fn verdicts(&self) -> &[Verdict] {
        &self.verdicts
    }

    pub fn model(&self) -> &Model {
        &self.encoder.pipeline.model
    }

    pub fn added_tokens(&self) -> &[Added] {
        self.encoder.pipeline.splitter.added.all()
    }

    pub fn vocab_size(&self, with_added_tokens: bool) -> usize {
        let vocab = &self.model().vocab;
        let added = if with_added_tokens { self.added_tokens() } else { &[] };
        vocab.len() + added.iter().filter(|added| vocab.id(&added.token.content).is_none()).count()
    }

    pub fn token_to_id(&self, token: &str) -> Option<u32> {
        let added = self.encoder.pipeline.splitter.added.by_content(token);
        added.map(|added| added.id).or_else(|| self.model().vocab.id(token))
    }

    pub fn id_to_token(&self, id: u32) -> Option<&str> {
        self.detokenizer.lexicon.token(id, false)
    }
}
