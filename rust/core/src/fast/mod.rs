//! Accelerators. Each gives the plain engine's results, under a condition that is checked at load.

mod byte_table;
mod char_map;
mod parts;
mod patterns;
mod report;
mod scan;
mod words;

pub(crate) use char_map::fuse_normalizers;
pub(crate) use parts::Parts;
pub(crate) use report::Report;
pub use report::Verdict;
pub(crate) use words::Scratch;

use crate::error::Result;
use crate::model::Model;
use crate::plan::{Accelerator, Normalizer, Pattern, Plan, Step as PlannedStep};
use crate::runtime::simd::Level;
use crate::stages::added::AddedTokens;
use crate::stages::normalize::Normalize;
use crate::stages::pattern::{self, Matcher};
use crate::stages::sink::Sink;
use crate::stages::split::{self, Start, Step};
use patterns::{linear, lookahead};
use words::select;

pub(crate) struct Fast {
    byte_table: Option<byte_table::ByteTable>,
    words: Option<words::Words>,
    pub parts: Option<Parts>,
}

/// The compiled plain stages, from which the accelerators derive their tables.
#[derive(Clone, Copy)]
pub(crate) struct Stages<'a> {
    pub added: &'a AddedTokens,
    pub normalizers: &'a [Box<dyn Normalize>],
    pub steps: &'a [Step],
    pub model: &'a Model,
}

impl Fast {
    pub fn new(plan: &Plan, stages: Stages, level: Level, report: &mut Report) -> Self {
        report.attempt(Accelerator::Patterns, || linear_patterns(plan));
        if stages.model.is_random() {
            for accelerator in
                [Accelerator::ByteTable, Accelerator::Scanner, Accelerator::Cache, Accelerator::Parts]
            {
                report.attempt::<()>(accelerator, || Err("dropout makes every word random"));
            }
            return Self { byte_table: None, words: None, parts: None };
        }
        let byte_table = report.attempt(Accelerator::ByteTable, || {
            byte_table::ByteTable::new(stages.steps, stages.model, level)
        });
        let words = select::words(&plan.steps, stages.model, plan.tuning.cache_entries, level, report);
        let parts = report.attempt(Accelerator::Parts, || Parts::new(plan, stages, &words));
        Self { byte_table, words: Some(words), parts }
    }

    /// Encodes a stretch of normalized text.
    #[inline]
    pub fn encode(
        &self,
        steps: &[Step],
        model: &Model,
        text: &str,
        start: Start,
        sink: &mut Sink,
        scratch: &mut Scratch,
    ) -> Result<()> {
        if let Some(table) = self.byte_table.as_ref().filter(|_| !sink.tracked && sink.hidden.is_none())
            && table.encode(text, sink)?
        {
            return sink.checkpoint();
        }
        match self.words.as_ref().filter(|_| sink.hidden.is_none()) {
            Some(words) => words.encode(steps, model, text, start, sink, scratch),
            None => split::walk(steps, text, start, sink, &mut |word, sink| model.encode(word, sink)),
        }
    }

    /// Whether a text may wait in the queue. If it is to be truncated, pieces must then stand in for tokens.
    pub fn can_queue(&self, is_truncated: bool) -> bool {
        self.words.as_ref().is_some_and(|words| words.queues && (words.never_drops || !is_truncated))
    }

    /// Encodes what is queued. `counts` is indexed by owner.
    pub fn flush(
        &self,
        steps: &[Step],
        model: &Model,
        sink: &mut Sink,
        scratch: &mut Scratch,
        counts: &mut [usize],
    ) -> Result<()> {
        self.words.as_ref().map_or(Ok(()), |words| words.flush(steps, model, sink, scratch, counts))
    }

    /// About how many units of text make a token.
    pub fn units_per_token(&self) -> usize {
        if self.byte_table.as_ref().is_some_and(byte_table::ByteTable::has_letters) { 1 } else { 4 }
    }
}

/// Compiles a pattern for the fastest engine that gives Oniguruma's matches.
pub(crate) fn compile_pattern(pattern: &Pattern) -> Result<Box<dyn Matcher>> {
    let plain = pattern::compile(pattern)?;
    let Pattern::Regex(source) = pattern else { return Ok(plain) };
    Ok(match lookahead::Lookahead::recognize(source) {
        Some(lookahead) => Box::new(lookahead),
        None => linear::Linear::new(source).map_or(plain, |linear| Box::new(linear)),
    })
}

fn linear_patterns(plan: &Plan) -> std::result::Result<((), String), &'static str> {
    let replaced = plan
        .normalizers
        .iter()
        .filter_map(|step| if let Normalizer::Replace { pattern, .. } = step { Some(pattern) } else { None });
    let split = plan
        .steps
        .iter()
        .filter_map(|step| if let PlannedStep::Split { pattern, .. } = step { Some(pattern) } else { None });
    let sources: Vec<_> = replaced
        .chain(split)
        .filter_map(|pattern| if let Pattern::Regex(source) = pattern { Some(source) } else { None })
        .collect();
    let is_linear = |source: &str| {
        lookahead::Lookahead::recognize(source).is_some() || linear::Linear::new(source).is_some()
    };
    match sources.iter().filter(|source| is_linear(source)).count() {
        0 if sources.is_empty() => Err("there is no regex"),
        0 => Err("the patterns need Oniguruma"),
        count => Ok(((), format!("{count} of {} patterns run without backtracking", sources.len()))),
    }
}
