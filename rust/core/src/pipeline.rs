//! One text, from added tokens to the model.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::fast::{self, Fast, Report, Stages};
use crate::model::Model;
use crate::plan::{self, Accelerator, Plan};
use crate::runtime::simd::Level;
use crate::stages::added::{AddedTokens, Finder, Segment};
use crate::stages::normalize::{self, Chain, Normalize};
use crate::stages::pattern::{self, Compile};
use crate::stages::sink::Sink;
use crate::stages::split::{Start, Step};
use crate::text::input::Text;
use crate::text::span::Span;

/// Steps call each other, so their number bounds the depth of the stack.
const MAX_STEPS: usize = 256;

pub(crate) struct Pipeline {
    pub added: AddedTokens,
    normalizers: Vec<Box<dyn Normalize>>,
    steps: Vec<Step>,
    pub model: Model,
    /// Some step treats the very start of a text differently.
    asks_for_start: bool,
    pub fast: Fast,
}

/// Where special tokens do not match.
#[derive(Clone, Copy)]
pub(crate) enum Literal<'a> {
    Nowhere,
    Everywhere,
    /// Byte ranges, in order. The sink must be tracked.
    Within(&'a [Span]),
}

impl Literal<'_> {
    fn covers(self, span: impl FnOnce() -> Span) -> bool {
        match self {
            Self::Nowhere => false,
            Self::Everywhere => true,
            Self::Within(ranges) => {
                let span = span();
                ranges
                    .get(ranges.partition_point(|range| range.end <= span.start))
                    .is_some_and(|range| range.start < span.end)
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Scratch {
    chain: Chain,
    pub fast: fast::Scratch,
    /// The indices of the last text's tokens that are matches of added tokens.
    pub matched: Vec<usize>,
}

impl Scratch {
    pub fn shrink(&mut self) {
        (self.chain, self.matched) = Default::default();
        self.fast.shrink();
    }
}

impl Pipeline {
    pub fn new(plan: &Plan, vocab: &str, merges: &str, report: &mut Report) -> Result<Self> {
        if plan.steps.len().max(plan.normalizers.len()) > MAX_STEPS {
            return Err(Error::Config(format!(
                "the normalizer or pre_tokenizer has more than {MAX_STEPS} steps"
            )));
        }
        let level = Level::detect(report.allows(Accelerator::Simd));
        report.attempt(Accelerator::Simd, || match level {
            Level::Portable => Err("this CPU runs the portable code"),
            #[allow(unreachable_patterns)]
            level => Ok(((), level.name().into())),
        });
        let compile: Compile =
            if report.allows(Accelerator::Patterns) { &fast::compile_pattern } else { &pattern::compile };
        let normalizers = plan
            .normalizers
            .iter()
            .map(|normalizer| normalize::compile(normalizer, compile))
            .collect::<Result<_>>()?;
        let normalizers = fast::fuse_normalizers(&plan.normalizers, normalizers, level, report);
        let steps: Vec<_> =
            plan.steps.iter().map(|step| Step::compile(step, compile)).collect::<Result<_>>()?;
        let model = Model::load(&plan.model, vocab, merges)?;
        let mut chain = Chain::default();
        let added = AddedTokens::new(&plan.added, &model.vocab, |content| {
            chain.run(normalizers.iter().map(|stage| &**stage), content, false)?;
            chain.text(content).map(str::to_owned)
        });
        let added = added.map_err(|error| {
            if let Error::Encode(cause) = error {
                Error::Config(format!("added_tokens: {cause}"))
            } else {
                error
            }
        })?;
        let fast = Fast::new(
            plan,
            Stages { added: &added, normalizers: &normalizers, steps: &steps, model: &model },
            level,
            report,
        );
        let asks_for_start =
            plan.steps.iter().any(|step| matches!(step, plan::Step::Prefix { only_first: true, .. }));
        Ok(Self { added, normalizers, steps, model, asks_for_start, fast })
    }

    /// The first place at or after `from` where `text` can be cut without changing its ids.
    pub fn next_cut(&self, text: Text, from: usize) -> Option<usize> {
        self.fast.parts.as_ref()?.next_cut(&self.normalizers, text, from)
    }

    /// Encodes the texts that were queued, and adds to the count of each one's owner.
    pub fn flush(&self, sink: &mut Sink, scratch: &mut Scratch, counts: &mut [usize]) -> Result<()> {
        self.fast.flush(&self.steps, &self.model, sink, &mut scratch.fast, counts)
    }

    /// Pushes the tokens of `text`, with spans in its bytes. It is `continued` if it follows a cut.
    #[inline]
    pub fn encode(
        &self,
        text: &str,
        continued: bool,
        literal: Literal,
        sink: &mut Sink,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch { chain, fast, matched } = scratch;
        matched.clear();
        let is_literal = |range: Range<usize>| literal.covers(|| Span::new(range.start, range.end));
        split_on(&self.added.raw, text, is_literal, sink, matched, |range, sink, matched| {
            let (segment, at_start) = (&text[range.clone()], range.start == 0);
            let leading = if self.asks_for_start && at_start && !continued {
                segment.chars().next().map_or(0, char::len_utf8)
            } else {
                0
            };
            let continued = continued && at_start;
            let stages = self
                .normalizers
                .iter()
                .filter_map(|stage| if continued { stage.past_the_start() } else { Some(&**stage) });
            chain.run(stages, segment, sink.tracked || leading > 0)?;
            let normalized = chain.text(segment)?;
            let start = Start {
                leading: chain.rewrites().iter().fold(leading, |leading, rewrite| rewrite.leading(leading)),
                continued,
            };

            let mark = sink.mark();
            let source_of = |found: Range<usize>| {
                anchored(chain.source_of(Span::new(found.start, found.end))).shifted(range.start)
            };
            let is_literal = |found| literal.covers(|| source_of(found));
            let result =
                split_on(&self.added.normalized, normalized, is_literal, sink, matched, |piece, sink, _| {
                    self.fast.encode(
                        &self.steps,
                        &self.model,
                        &normalized[piece.clone()],
                        start.skip(piece.start),
                        sink,
                        fast,
                    )
                });
            if sink.tracked && !chain.rewrites().is_empty() {
                chain.rewrites().iter().rev().for_each(|rewrite| sink.remap(mark, rewrite.mapper()));
                sink.remap(mark, anchored);
            }
            result
        })
    }
}

/// Pushes the added tokens in `text`, and hands the stretches between them to `encode`.
#[inline]
fn split_on(
    finder: &Finder,
    text: &str,
    is_literal: impl Fn(Range<usize>) -> bool,
    sink: &mut Sink,
    matched: &mut Vec<usize>,
    mut encode: impl FnMut(Range<usize>, &mut Sink, &mut Vec<usize>) -> Result<()>,
) -> Result<()> {
    let mut last: Option<Range<usize>> = None;
    finder.split(text, is_literal, |segment| match segment {
        Segment::Text(range) => {
            let mark = sink.mark();
            let result = encode(range.clone(), sink, matched);
            sink.shift(mark, range.start);
            last = None;
            result
        }
        Segment::Token(id, range) => {
            sink.reserve(1)?;
            matched.push(sink.ids.len());
            sink.push(id, Span::new(range.start, range.end));
            sink.word += 1;
            // Tokens that each take the rest of a run of white space would otherwise store it again and again.
            match last.replace(range.clone()) {
                Some(last) if last.end == range.end && last.start <= range.start => {
                    sink.spell_as_suffix(range.len())
                }
                _ => sink.spell(&text[range]),
            }
            sink.checkpoint()
        }
    })
}

/// Text that was inserted ahead of a segment stands at its start.
fn anchored(span: Span) -> Span {
    let anchor = |position| if position == Span::BEFORE { 0 } else { position };
    Span { start: anchor(span.start), end: anchor(span.end) }
}
