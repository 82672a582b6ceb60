//! Pre-tokenization: a list of steps, each of which rewrites a piece or cuts it into smaller ones.

mod cut;

pub(crate) use cut::Cut;

use crate::error::Result;
use crate::plan;
use crate::stages::normalize::{prepend, spell_bytes};
use crate::stages::pattern::Compile;
use crate::stages::sink::Sink;
use crate::text::align::Rewrite;

pub(crate) enum Step {
    Prefix { unless: char, only_first: bool },
    SwapSpaces(char),
    Bytes,
    Cut(Cut),
}

impl Step {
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
    /// It carries on a piece that began in the part before.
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

/// Runs `steps` on the non-empty `text`, depth first, and maps the spans of its tokens back to `text`.
pub(crate) fn walk(steps: &[Step], text: &str, start: Start, sink: &mut Sink, leaf: Leaf) -> Result<()> {
    let Some((step, rest)) = steps.split_first() else { return leaf(text, sink) };
    match *step {
        Step::Prefix { unless, only_first } => {
            if text.starts_with([' ', unless]) || start.continued || (only_first && start.leading == 0) {
                return walk(rest, text, start, sink, leaf);
            }
            rewritten(rest, start, sink, leaf, text.len() + 1, |out| prepend(" ", text, out))
        }
        Step::SwapSpaces(to) => {
            rewritten(rest, start, sink, leaf, text.len(), |out| swap_spaces(text, to, out))
        }
        Step::Bytes => rewritten(rest, start, sink, leaf, text.len(), |out| spell_bytes(text, out)),
        Step::Cut(ref cut) => {
            let mut pieces = sink.buffers.pieces.take();
            let result = cut.apply(text, &mut pieces).and_then(|()| {
                pieces.bounds().iter().try_for_each(|piece| {
                    let mark = sink.mark();
                    let result = walk(rest, &text[piece.clone()], start.skip(piece.start), sink, leaf);
                    sink.shift(mark, piece.start);
                    result.and_then(|()| sink.checkpoint())
                })
            });
            sink.buffers.pieces.give(pieces);
            result
        }
    }
}

fn rewritten(
    rest: &[Step],
    start: Start,
    sink: &mut Sink,
    leaf: Leaf,
    at_least: usize,
    write: impl FnOnce(&mut Rewrite),
) -> Result<()> {
    let mut rewrite = sink.buffers.rewrites.take();
    rewrite.reset(sink.tracked || start.leading > 0);
    rewrite.reserve(at_least)?;
    write(&mut rewrite);
    let mark = sink.mark();
    let start = Start { leading: rewrite.leading(start.leading), ..start };
    let result = walk(rest, rewrite.text()?, start, sink, leaf);
    sink.remap(mark, rewrite.mapper());
    sink.buffers.rewrites.give(rewrite);
    result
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
