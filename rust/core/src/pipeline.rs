//! A splitter and a model together, with the accelerators whose proofs span both.

use std::sync::Arc;

use crate::error::Result;
use crate::fast::words::{Cache, Request, Stages, Sums, SumsMemory, Words, WordsMemory};
use crate::fast::{ByteTable, Lengths, Parts, Report, Verdict};
use crate::model::Model;
use crate::model::hidden::Reserved;
use crate::plan::{Accelerator, Tuning};
use crate::splitter::{Found, Literal, Splitter};
use crate::stages::normalize::Chain;
use crate::stages::sink::Sink;
use crate::stages::split::{Start, Walker};
use crate::text::input::Text;

pub(crate) struct Pipeline {
    pub splitter: Arc<Splitter>,
    pub model: Arc<Model>,
    reserved: Option<Reserved>,
    /// Under a guard, a word may be cut no more than the steps cut it.
    guards_whole_words: bool,
    byte_table: Option<ByteTable>,
    /// Rests on the steps and the model alone, so it outlives a change of added tokens or normalizer.
    words: Option<Arc<Words>>,
    caches: [Cache; 2],
    parts: Option<Parts>,
    pub lengths: Option<Lengths>,
    sums: Option<Sums>,
    pub verdicts: Vec<Verdict>,
}

/// What a thread reuses from text to text.
#[derive(Default)]
pub(crate) struct PipelineMemory {
    pub chain: Chain,
    walker: Walker,
    pub words: WordsMemory,
    sums: SumsMemory,
}

impl Pipeline {
    /// Takes from `previous` the tables whose proofs still hold.
    pub fn new(splitter: Arc<Splitter>, model: Arc<Model>, tuning: &Tuning, previous: Option<&Self>) -> Self {
        let reserved =
            model.reserved(splitter.added.all().iter().filter(|it| it.token.special).map(|it| it.id));
        let mut report = Report::new(tuning);
        let (mut byte_table, mut words, mut parts) = (None, None, None);
        if model.is_random() {
            for accelerator in
                [Accelerator::ByteTable, Accelerator::Scanner, Accelerator::Cache, Accelerator::Parts]
            {
                report.attempt::<()>(accelerator, || Err("dropout makes every word random"));
            }
        } else {
            let (plan, level) = (&splitter.plan, report.level());
            byte_table = report.attempt(Accelerator::ByteTable, || {
                ByteTable::new(&splitter.steps, &model, reserved.as_ref(), level)
            });
            let is_alike =
                |old: &&Self| Arc::ptr_eq(&old.model, &model) && old.splitter.plan.steps == plan.steps;
            let kept = previous.filter(is_alike).and_then(|old| old.words.clone());
            let words =
                words.insert(kept.unwrap_or_else(|| Arc::new(Words::new(&plan.steps, &model, tuning))));
            report.verdicts.extend_from_slice(&words.verdicts);
            parts = report.attempt(Accelerator::Parts, || {
                Parts::new(plan, &splitter.added, &splitter.normalizers, &model, words)
            });
        }
        let lengths = report.attempt(Accelerator::Lengths, || Lengths::new(&splitter.plan, &model));
        let sums = report.attempt(Accelerator::Sums, || Sums::new(&splitter.plan.steps, &model, tuning));
        let guards_whole_words = words.as_ref().is_some_and(|words| words.cuts_inside_words())
            && model
                .as_bpe()
                .zip(reserved.as_ref())
                .is_some_and(|(bpe, reserved)| bpe.builds_on(&model.vocab, reserved));
        let pipeline = Self {
            splitter,
            model,
            reserved,
            guards_whole_words,
            byte_table,
            words,
            caches: Default::default(),
            parts,
            lengths,
            sums,
            verdicts: report.verdicts,
        };
        // Changes often come in a row, so only a load pays for seeds. Without them the ids are the same.
        if let Some(words) = pipeline.words.as_ref().filter(|_| previous.is_none()) {
            let _ = words.seed(pipeline.stages(false));
        }
        pipeline
    }

    /// A place at or after `from` where `text` can be cut without changing its ids. Costly ones are `slack` later.
    pub fn next_cut(&self, text: Text, from: usize, slack: usize, guarded: bool) -> Option<usize> {
        // A guard looks at whole words.
        let slack = if guarded && self.has_reserved() { text.units() } else { slack };
        self.words(guarded).and(self.parts.as_ref())?.next_cut(
            &self.splitter.normalizers,
            &self.splitter.added,
            &self.model,
            text,
            from..from + slack,
        )
    }

    /// Whether a text may wait in the queue. If it is to be truncated, pieces must then stand in for tokens.
    pub fn can_queue(&self, is_truncated: bool, guarded: bool) -> bool {
        self.sums.is_none() && self.words(guarded).is_some_and(|words| words.can_queue(is_truncated))
    }

    pub fn has_reserved(&self) -> bool {
        self.reserved.is_some()
    }

    /// About how many units of text make a token.
    pub fn units_per_token(&self) -> usize {
        if self.byte_table.as_ref().is_some_and(ByteTable::has_letters) { 1 } else { 4 }
    }

    /// Encodes the texts that were queued, and adds to the count of each one's owner.
    pub fn flush(
        &self,
        guarded: bool,
        sink: &mut Sink,
        memory: &mut PipelineMemory,
        counts: &mut [usize],
    ) -> Result<()> {
        self.words
            .as_ref()
            .map_or(Ok(()), |words| words.flush(self.stages(guarded), sink, &mut memory.words, counts))
    }

    /// Pushes the tokens of `text`, with spans in its bytes. It is `continued` if it follows a cut.
    #[inline]
    pub fn encode(
        &self,
        text: &str,
        continued: bool,
        literal: Literal,
        request: &mut Request,
        sink: &mut Sink,
        memory: &mut PipelineMemory,
    ) -> Result<()> {
        let PipelineMemory { chain, walker, words, sums } = memory;
        if let Some(fast) = self.words(request.guarded).filter(|words| words.head_end == 0)
            && self.sums.is_none()
            && self.byte_table.is_none()
            && self.splitter.leaves_alone(text)
        {
            return fast.encode(self.stages(request.guarded), text, request, sink, words);
        }
        self.splitter.segment(text, continued, literal, sink, chain, |found, sink| {
            if let Found::Text(text, start) = found {
                match self.sums(request.guarded).filter(|_| !sink.tracked) {
                    Some(fast) => walker.walk(
                        &self.splitter.steps[..fast.head_end],
                        text,
                        start,
                        sink,
                        &mut |text, sink| fast.encode(&self.model, text, request.quota, sink, sums),
                    )?,
                    None => self.encode_normalized(text, start, request, sink, walker, words)?,
                }
            }
            request.quota.check(sink)
        })
    }

    #[inline]
    fn encode_normalized(
        &self,
        text: &str,
        start: Start,
        request: &mut Request,
        sink: &mut Sink,
        walker: &mut Walker,
        memory: &mut WordsMemory,
    ) -> Result<()> {
        if let Some(table) = self.byte_table.as_ref().filter(|_| !sink.tracked)
            && table.encode(text, request.quota.wanted(sink), sink)?
        {
            return Ok(());
        }
        let stages = self.stages(request.guarded);
        match self.words(request.guarded) {
            Some(words) if words.head_end == 0 => words.encode(stages, text, request, sink, memory),
            Some(words) => {
                walker.walk(&stages.steps[..words.head_end], text, start, sink, &mut |piece, sink| {
                    words.encode(stages, piece, request, sink, memory)
                })
            }
            None => walker.walk(stages.steps, text, start, sink, &mut |word, sink| {
                self.model.encode(word, stages.guard(), sink, memory.model())?;
                request.quota.check(sink)
            }),
        }
    }

    #[inline]
    fn sums(&self, guarded: bool) -> Option<&Sums> {
        self.sums.as_ref().filter(|_| !(guarded && self.has_reserved()))
    }

    #[inline]
    fn words(&self, guarded: bool) -> Option<&Words> {
        self.words.as_deref().filter(|_| !(guarded && self.guards_whole_words))
    }

    #[inline]
    fn stages(&self, guarded: bool) -> Stages<'_> {
        Stages {
            steps: &self.splitter.steps,
            model: &self.model,
            reserved: self.reserved.as_ref(),
            guarded,
            caches: &self.caches,
        }
    }
}
