//! A decoder, and a decoder together with the vocabulary that it serves.

use std::borrow::Cow;
use std::sync::Arc;

use super::lexicon::Lexicon;
use super::step::{DecodeStep, run};
use super::table::Table;
use crate::error::Result;
use crate::fast::Report;
use crate::model::Model;
use crate::plan::{self, Accelerator};
use crate::runtime::{memory, workers};
use crate::splitter::Splitter;
use crate::stages::pattern;

/// The part of a tokenizer that turns tokens into text.
pub struct Decoder(pub(super) Vec<DecodeStep>);

impl Decoder {
    pub fn new(plan: &[plan::Decoder]) -> Result<Self> {
        plan.iter().map(|step| DecodeStep::compile(step, &pattern::compile)).collect::<Result<_>>().map(Self)
    }

    pub fn decode(&self, tokens: Vec<String>) -> Result<String> {
        run(&self.0, tokens)
    }
}

const IDS_PER_TASK: usize = 1 << 14;

/// Several texts in one string.
#[derive(Default)]
pub struct Decoded {
    text: String,
    ends: Vec<usize>,
}

impl Decoded {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.ends.iter().scan(0, |start, &end| Some(&self.text[std::mem::replace(start, end)..end]))
    }
}

pub struct Detokenizer {
    pub(super) decoder: Arc<Decoder>,
    pub(crate) lexicon: Lexicon,
    table: Option<Table>,
}

impl Detokenizer {
    pub(crate) fn new(
        decoder: Arc<Decoder>,
        splitter: Arc<Splitter>,
        model: Arc<Model>,
        report: &mut Report,
    ) -> Self {
        let ids = model.vocab.len() + splitter.added.all().len();
        let table = report.attempt(Accelerator::DecodeTable, || {
            Ok((Table::new(&decoder.0, ids)?, "each id's bytes are remembered".into()))
        });
        Self { decoder, lexicon: Lexicon { splitter, model }, table }
    }

    /// The texts of many rows, whose ids end at `ends`. They come in runs, one for each task.
    pub fn decode_rows(
        &self,
        ids: &[u32],
        ends: &[usize],
        skip_special: bool,
        threads: usize,
    ) -> Result<Vec<Decoded>> {
        let task_of = |end: &usize| end / IDS_PER_TASK;
        let rows = || ends.chunk_by(move |a, b| threads <= 1 || task_of(a) == task_of(b));
        let mut runs = memory::collect(rows().map(|_| Decoded::default()))?;
        let tasks =
            rows().scan(0, |start, ends| Some((std::mem::replace(start, ends[ends.len() - 1]), ends)));
        workers::for_each(threads.min(runs.len()), tasks.zip(&mut runs), |((mut start, ends), run)| {
            let mut bytes = Vec::new();
            run.text.try_reserve(5 * (ends[ends.len() - 1] - start)).and(run.ends.try_reserve(ends.len()))?;
            for &end in ends {
                let text =
                    self.decode(&ids[std::mem::replace(&mut start, end)..end], skip_special, &mut bytes)?;
                run.text.try_reserve(text.len())?;
                run.text.push_str(&text);
                run.ends.push(run.text.len());
            }
            Ok(())
        })?;
        Ok(runs)
    }

    /// `bytes` is working memory, which the text may borrow.
    pub fn decode<'a>(
        &self,
        ids: &[u32],
        skip_special: bool,
        bytes: &'a mut Vec<u8>,
    ) -> Result<Cow<'a, str>> {
        if let Some(table) = &self.table {
            return table.decode(&self.decoder.0, &self.lexicon, ids, skip_special, bytes);
        }
        let tokens = || ids.iter().filter_map(|&id| self.lexicon.token(id, skip_special));
        memory::ensure(tokens().map(|token| 96 + token.len()).sum())?;
        self.decoder.decode(tokens().map(str::to_owned).collect()).map(Cow::from)
    }
}
