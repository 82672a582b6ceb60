//! Pre-tokenization: a list of steps, each of which rewrites a piece or cuts it into smaller ones.

mod cut;

pub(crate) use cut::Cut;

use crate::error::Result;
use crate::plan;
use crate::runtime::pool::Spare;
use crate::stages::normalize::{prepend, spell_bytes};
use crate::stages::pattern::Compile;
use crate::stages::sink::Sink;
use crate::text::align::Rewrite;
use crate::text::span::Pieces;

pub(crate) enum SplitStep {
    Prefix { unless: char, only_first: bool },
    SwapSpaces(char),
    Bytes,
    Cut(Cut),
}

impl SplitStep {
    pub fn compile(step: &plan::Step, compile: Compile) -> Result<Self> {
        Ok(match *step {
            plan::Step::Prefix { unless, only_first } => Self::Prefix { unless, only_first },
            plan::Step::SwapSpaces { to } => Self::SwapSpaces(to),
            plan::Step::Bytes => Self::Bytes,
            plan::Step::Split { ref pattern, behavior, invert } => {
                Self::Cut(Cut::Pattern { pattern: compile(pattern)?, behavior, invert })
            }
            plan::Step::Class { class, behavior } => Self::Cut(Cut::Class { class, behavior }),
            plan::Step::Words => Self::Cut(Cut::words()),
            plan::Step::Scripts => Self::Cut(Cut::scripts()),
            plan::Step::FixedLength { length } => Self::Cut(Cut::fixed_length(length)?),
        })
    }
}

/// Where a piece stands in its text, which decides whether it gets a prefix.
#[derive(Clone, Copy)]
pub(crate) struct Start {
    /// How many of its first bytes stem from the text's first character. Zero unless a step asks.
    pub leading: usize,
    /// It carries on a piece that began in the part before. Only steps ahead of the first cut may be told so.
    pub continued: bool,
}

impl Start {
    pub const INSIDE: Self = Self { leading: 0, continued: false };

    pub fn skip(self, bytes: usize) -> Self {
        Self { leading: self.leading.saturating_sub(bytes), continued: self.continued && bytes == 0 }
    }
}

/// Takes a piece that has been through the steps, and leaves tokens whose spans are relative to it.
pub(crate) type Leaf<'a> = &'a mut dyn FnMut(&str, &mut Sink) -> Result<()>;

/// Runs steps on a text, depth first, in memory that it reuses.
#[derive(Default)]
pub(crate) struct Walker {
    rewrites: Spare<Box<Rewrite>>,
    pieces: Spare<Box<Pieces>>,
}

impl Walker {
    /// Runs `steps` on the non-empty `text`, and maps the spans of its tokens back to `text`.
    pub fn walk(
        &mut self,
        steps: &[SplitStep],
        text: &str,
        start: Start,
        sink: &mut Sink,
        leaf: Leaf,
    ) -> Result<()> {
        let Some((step, rest)) = steps.split_first() else { return leaf(text, sink) };
        match *step {
            SplitStep::Prefix { unless, only_first } => {
                if text.starts_with([' ', unless]) || start.continued || (only_first && start.leading == 0) {
                    return self.walk(rest, text, start, sink, leaf);
                }
                self.rewritten(rest, start, sink, leaf, |out| prepend(" ", text, out))
            }
            SplitStep::SwapSpaces(to) => {
                self.rewritten(rest, start, sink, leaf, |out| swap_spaces(text, to, out))
            }
            SplitStep::Bytes => self.rewritten(rest, start, sink, leaf, |out| spell_bytes(text, out)),
            SplitStep::Cut(ref cut) => {
                let mut pieces = self.pieces.take();
                let result = cut.apply(text, &mut pieces).and_then(|()| {
                    pieces.bounds().iter().try_for_each(|piece| {
                        let mark = sink.mark();
                        let result =
                            self.walk(rest, &text[piece.clone()], start.skip(piece.start), sink, leaf);
                        sink.shift(mark, piece.start);
                        result
                    })
                });
                self.pieces.give(pieces);
                result
            }
        }
    }

    fn rewritten(
        &mut self,
        rest: &[SplitStep],
        start: Start,
        sink: &mut Sink,
        leaf: Leaf,
        write: impl FnOnce(&mut Rewrite),
    ) -> Result<()> {
        let mut rewrite = self.rewrites.take();
        rewrite.reset(sink.tracked || start.leading > 0);
        write(&mut rewrite);
        let (text, mark) = (rewrite.text()?, sink.mark());
        let result =
            self.walk(rest, text, Start { leading: rewrite.leading(start.leading), ..start }, sink, leaf);
        sink.remap(mark, rewrite.mapper());
        self.rewrites.give(rewrite);
        result
    }
}

fn swap_spaces(text: &str, to: char, out: &mut Rewrite) {
    let mut copied = 0;
    for (at, _) in text.bytes().enumerate().filter(|&(_, byte)| byte == b' ') {
        out.copy(text, copied..at);
        out.put_char(to, at..at + 1);
        copied = at + 1;
    }
    out.copy(text, copied..text.len());
}
