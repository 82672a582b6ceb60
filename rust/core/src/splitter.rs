//! The part of a tokenizer that turns a text into words: added tokens, normalizer and pre-tokenizer.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::fast::{self, Report, Verdict};
use crate::model::Model;
use crate::plan::{self, Accelerator, Tuning};
use crate::runtime::simd::Level;
use crate::runtime::{interrupt, memory};
use crate::stages::added::{AddedTokens, Finder, Segment};
use crate::stages::normalize::{self, Chain, Normalize};
use crate::stages::pattern::{self, Compile};
use crate::stages::sink::Sink;
use crate::stages::split::{SplitStep, Start, Walker};
use crate::text::span::Span;

/// Steps call each other, so their number bounds the depth of the stack.
const MAX_STEPS: usize = 256;

pub struct Splitter {
    pub(crate) plan: plan::Splitter,
    pub(crate) added: AddedTokens,
    pub(crate) normalizers: Vec<Box<dyn Normalize>>,
    pub(crate) steps: Vec<SplitStep>,
    /// Some step treats the very start of a text differently.
    asks_for_start: bool,
    pub(crate) tuning: Tuning,
    pub(crate) verdicts: Vec<Verdict>,
}

/// Where special tokens do not match.
#[derive(Clone, Copy)]
pub(crate) enum Literal<'a> {
    Nowhere,
    Everywhere,
    /// Byte ranges, in order. The rest is a template's, where even unmatched tokens match. The sink must be tracked.
    Within {
        ranges: &'a [Span],
        /// A space that the template wrote after a token is the one that the normalizer would put there.
        has_dummy_spaces: bool,
    },
}

impl Literal<'_> {
    fn covers(self, is_unmatched: bool, span: impl FnOnce() -> Span) -> bool {
        match self {
            Self::Nowhere => is_unmatched,
            Self::Everywhere => true,
            Self::Within { ranges, .. } => {
                let span = span();
                ranges
                    .get(ranges.partition_point(|range| range.end <= span.start))
                    .is_some_and(|range| range.start < span.end)
            }
        }
    }
}

/// What a text falls into before the steps run.
pub(crate) enum Found<'a> {
    /// An added token, with any white space that it took. The sink has it already.
    Token(&'a str),
    /// Normalized text, whose tokens are yet to be pushed, with spans relative to it.
    Text(&'a str, Start),
}

impl Splitter {
    /// Added tokens take their ids from `model`. Without one they count from zero.
    pub fn new(plan: plan::Splitter, model: Option<&Model>, tuning: &Tuning) -> Result<Self> {
        if plan.steps.len().max(plan.normalizers.len()) > MAX_STEPS {
            return Err(Error::Config(format!(
                "the normalizer or pre_tokenizer has more than {MAX_STEPS} steps"
            )));
        }
        let mut report = Report::new(tuning);
        let level = report.level();
        report.attempt(Accelerator::Simd, || match level {
            Level::Portable => Err("this CPU runs the portable code"),
            #[allow(unreachable_patterns)]
            level => Ok(((), level.name().into())),
        });
        report.attempt(Accelerator::Patterns, || fast::patterns::describe(&plan));
        let compile: Compile =
            if report.allows(Accelerator::Patterns) { &fast::patterns::compile } else { &pattern::compile };
        let normalizers =
            plan.normalizers.iter().map(|it| normalize::compile(it, compile)).collect::<Result<_>>()?;
        let normalizers = fast::fuse_normalizers(&plan.normalizers, normalizers, level, &mut report);
        let steps = plan.steps.iter().map(|step| SplitStep::compile(step, compile)).collect::<Result<_>>()?;
        let first_new_id = model.map_or(0, |model| model.vocab.len() as u32);
        let added = AddedTokens::new(
            &plan.added,
            &plan.matching,
            first_new_id,
            |token| model?.vocab.id(token),
            |token| normalized(&normalizers, token),
        );
        let added = added.map_err(|error| match error {
            Error::Encode(cause) => Error::Config(format!("added_tokens: {cause}")),
            other => other,
        })?;
        let asks_for_start =
            plan.steps.iter().any(|step| matches!(step, plan::Step::Prefix { only_first: true, .. }));
        Ok(Self {
            plan,
            added,
            normalizers,
            steps,
            asks_for_start,
            tuning: tuning.clone(),
            verdicts: report.verdicts,
        })
    }

    pub fn normalize(&self, text: &str) -> Result<String> {
        normalized(&self.normalizers, text)
    }

    /// The added tokens of `text` and the words that a model would see, each with the bytes that it came from.
    pub fn words(&self, text: &str) -> Result<Vec<(String, Span)>> {
        let (mut words, mut sink, mut walker) = (Vec::new(), Sink::tracked(), Walker::default());
        self.segment(text, false, Literal::Nowhere, &mut sink, &mut Chain::default(), |found, sink| {
            match found {
                Found::Token(token) => memory::push(&mut words, memory::string(token)?),
                Found::Text(text, start) => walker.walk(&self.steps, text, start, sink, &mut |word, sink| {
                    sink.reserve(1)?;
                    sink.push(0, Span::new(0, word.len()));
                    memory::push(&mut words, memory::string(word)?)?;
                    interrupt::tick(word.len())
                }),
            }
        })?;
        memory::collect(words.into_iter().zip(sink.places.iter().map(|place| place.span)))
    }

    /// Whether [`Self::segment`] would only hand the text on.
    #[inline]
    pub(crate) fn leaves_alone(&self, text: &str) -> bool {
        self.normalizers.is_empty()
            && !text.is_empty()
            && self.added.raw.is_surely_absent(text)
            && self.added.normalized.is_surely_absent(text)
    }

    /// Finds the added tokens and normalizes the text between them. The spans of all tokens end up in the
    /// bytes of `text`, which is `continued` if it follows a cut.
    #[inline]
    pub(crate) fn segment(
        &self,
        text: &str,
        continued: bool,
        literal: Literal,
        sink: &mut Sink,
        chain: &mut Chain,
        mut visit: impl FnMut(Found, &mut Sink) -> Result<()>,
    ) -> Result<()> {
        let is_literal = |range: Range<usize>, is_unmatched| {
            literal.covers(is_unmatched, || Span::new(range.start, range.end))
        };
        split_on(&self.added.raw, text, is_literal, sink, &mut visit, |range, sink, visit| {
            let (segment, at_start) = (&text[range.clone()], range.start == 0);
            let leading = if self.asks_for_start && at_start && !continued {
                segment.chars().next().map_or(0, char::len_utf8)
            } else {
                0
            };
            let continued = continued && at_start;
            let is_spaced = matches!(literal, Literal::Within { has_dummy_spaces: true, .. })
                && !at_start
                && segment.starts_with(' ')
                && !literal.covers(false, || Span::new(range.start, range.start + 1));
            let stages = self.normalizers.iter().filter_map(|stage| {
                if continued || is_spaced { stage.past_the_start() } else { Some(&**stage) }
            });
            chain.run_spaced(stages, segment, sink.tracked || leading > 0, is_spaced)?;
            let normalized = chain.text(segment)?;
            let start = Start {
                leading: chain.rewrites().iter().fold(leading, |leading, rewrite| rewrite.leading(leading)),
                continued,
            };

            let mark = sink.mark();
            let source_of = |found: Range<usize>| {
                anchored(chain.source_of(Span::new(found.start, found.end))).shifted(range.start)
            };
            let is_literal = |found, is_unmatched| literal.covers(is_unmatched, || source_of(found));
            let result = split_on(
                &self.added.normalized,
                normalized,
                is_literal,
                sink,
                visit,
                |piece, sink, visit| {
                    visit(Found::Text(&normalized[piece.clone()], start.skip(piece.start)), sink)
                },
            );
            if sink.tracked && !chain.rewrites().is_empty() {
                chain.rewrites().iter().rev().for_each(|rewrite| sink.remap(mark, rewrite.mapper()));
                sink.remap(mark, anchored);
            }
            result
        })
    }
}

fn normalized(normalizers: &[Box<dyn Normalize>], text: &str) -> Result<String> {
    let mut chain = Chain::default();
    chain.run(normalizers.iter().map(|stage| &**stage), text, false)?;
    memory::string(chain.text(text)?)
}

/// Pushes the added tokens in `text` and shows them to `visit`, and hands the text between them to `between`.
#[inline]
fn split_on<V: FnMut(Found, &mut Sink) -> Result<()>>(
    finder: &Finder,
    text: &str,
    is_literal: impl Fn(Range<usize>, bool) -> bool,
    sink: &mut Sink,
    visit: &mut V,
    mut between: impl FnMut(Range<usize>, &mut Sink, &mut V) -> Result<()>,
) -> Result<()> {
    if finder.is_surely_absent(text) {
        return if text.is_empty() { Ok(()) } else { between(0..text.len(), sink, visit) };
    }
    let mut last: Option<Range<usize>> = None;
    finder.split(text, is_literal, |segment| match segment {
        Segment::Text(range) => {
            let mark = sink.mark();
            let result = between(range.clone(), sink, visit);
            sink.shift(mark, range.start);
            last = None;
            result
        }
        Segment::Token(id, range) => {
            // Tokens that each take the rest of a run of white space would otherwise store it again and again.
            let is_suffix = last
                .replace(range.clone())
                .is_some_and(|last| last.end == range.end && last.start <= range.start);
            let token = &text[range.clone()];
            sink.reserve_for(if is_suffix { " " } else { token })?;
            sink.push(id, Span::new(range.start, range.end));
            sink.word += 1;
            if is_suffix {
                sink.spell_as_suffix(token.len())
            } else {
                sink.spell(token)
            }
            interrupt::tick(1)?;
            visit(Found::Token(token), sink)
        }
    })
}

/// Text that was inserted ahead of a segment stands at its start.
fn anchored(span: Span) -> Span {
    let anchor = |position| if position == Span::BEFORE { 0 } else { position };
    Span { start: anchor(span.start), end: anchor(span.end) }
}
