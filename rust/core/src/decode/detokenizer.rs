//! A decoder, and a decoder together with the vocabulary that it serves.

use std::borrow::Cow;
use std::sync::Arc;

use super::lexicon::Lexicon;
use super::sentence_piece::PieceDecoder;
use super::step::{DecodeStep, run};
use super::table::Table;
use crate::error::Result;
use crate::fast::Report;
use crate::model::Model;
use crate::plan::{Accelerator, Decoding};
use crate::runtime::{memory, workers};
use crate::splitter::Splitter;
use crate::stages::pattern;

/// The part of a tokenizer that turns tokens into text.
pub struct Decoder {
    pub(super) steps: Vec<DecodeStep>,
    pub(super) runs_apart: bool,
    /// Stands in for the steps.
    pub(super) pieces: Option<PieceDecoder>,
}

impl Decoder {
    pub fn new(plan: &Decoding) -> Result<Self> {
        let (steps, pieces) = match plan {
            Decoding::Steps(steps) | Decoding::RunsApart(steps) => (&steps[..], None),
            Decoding::SentencePiece(plan) => (&[][..], Some(PieceDecoder::new(plan)?)),
        };
        let steps =
            steps.iter().map(|step| DecodeStep::compile(step, &pattern::compile)).collect::<Result<_>>()?;
        Ok(Self { steps, runs_apart: matches!(plan, Decoding::RunsApart(_)), pieces })
    }

    pub fn decode(&self, tokens: Vec<String>) -> Result<String> {
        match &self.pieces {
            Some(pieces) => pieces.decode(tokens.iter().map(|token| Some(token.as_str()))).map(String::from),
            None => run(&self.steps, tokens),
        }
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
    pub(super) table: Option<Table>,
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
            if decoder.pieces.is_some() {
                return Err("SentencePiece's decoder reads each piece");
            }
            Ok((Table::new(&decoder.steps, ids)?, "each id's bytes are remembered".into()))
        });
        Self { decoder, lexicon: Lexicon { splitter, model }, table }
    }

    /// Fetches what decoding these ids will read, which is quicker for many at once than for each in its turn.
    pub fn prepare(&self, ids: &[u32]) -> Result<()> {
        self.table.iter().try_for_each(|table| table.prepare(&self.decoder.steps, &self.lexicon, ids))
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
        if let Some(pieces) = &self.decoder.pieces {
            return pieces.decode(ids.iter().filter_map(|&id| self.lexicon.token_or_gap(id, skip_special)));
        }
        if !(skip_special && self.decoder.runs_apart) {
            return self.decode_run(ids, skip_special, bytes);
        }
        let mut text = String::new();
        for run in ids.split(|&id| self.lexicon.is_special_id(id)) {
            let part = self.decode_run(run, false, bytes)?;
            text.try_reserve(part.len())?;
            text.push_str(&part);
        }
        Ok(text.into())
    }

    fn decode_run<'a>(
        &self,
        ids: &[u32],
        skip_special: bool,
        bytes: &'a mut Vec<u8>,
    ) -> Result<Cow<'a, str>> {
        if let Some(table) = &self.table {
            return table.decode(&self.decoder.steps, &self.lexicon, ids, skip_special, bytes);
        }
        let tokens = || ids.iter().filter_map(|&id| self.lexicon.token(id, skip_special));
        memory::ensure(tokens().map(|token| 96 + token.len()).sum())?;
        self.decoder.decode(tokens().map(str::to_owned).collect()).map(Cow::from)
    }
}
