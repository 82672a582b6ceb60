//! Runs normalizers one after another, and keeps the way back through them.

use crate::error::Result;
use crate::runtime::interrupt;
use crate::text::align::{Rewrite, char_ranges};
use crate::text::span::Span;

pub(crate) trait Normalize: Send + Sync {
    /// Writes the normalized `text` to `out`, or returns false to say that it stays as it is.
    fn apply(&self, text: &str, out: &mut Rewrite) -> Result<bool>;

    /// This normalizer as it acts on a part that does not start its text; `None` if it then does nothing.
    fn past_the_start(&self) -> Option<&dyn Normalize>;

    /// As `apply`, where the text begins with a space that a chat template wrote after a token.
    fn apply_spaced(&self, text: &str, out: &mut Rewrite) -> Result<bool> {
        self.apply(text, out)
    }
}

/// The outputs of the normalizers that changed a text, in order.
#[derive(Default)]
pub(crate) struct Chain {
    rewrites: Vec<Rewrite>,
    used: usize,
    /// Set by any run that changes its text, and never cleared here.
    pub has_rewritten: bool,
}

impl Chain {
    pub fn run<'a>(
        &mut self,
        stages: impl Iterator<Item = &'a dyn Normalize>,
        text: &str,
        tracked: bool,
    ) -> Result<()> {
        self.run_spaced(stages, text, tracked, false)
    }

    /// `is_spaced` asks for [`Normalize::apply_spaced`].
    #[inline]
    pub fn run_spaced<'a>(
        &mut self,
        stages: impl Iterator<Item = &'a dyn Normalize>,
        text: &str,
        tracked: bool,
        is_spaced: bool,
    ) -> Result<()> {
        self.used = 0;
        for stage in stages {
            if self.rewrites.len() == self.used {
                self.rewrites.push(Rewrite::default());
            }
            let (done, next) = self.rewrites.split_at_mut(self.used);
            next[0].reset(tracked);
            let (input, out) = (done.last().map_or(Ok(text), Rewrite::text)?, &mut next[0]);
            if if is_spaced { stage.apply_spaced(input, out) } else { stage.apply(input, out) }? {
                (self.used, self.has_rewritten) = (self.used + 1, true);
            }
            interrupt::tick(text.len())?;
            // Without offsets, only the latest text is needed.
            if !tracked && self.used == 2 {
                self.rewrites.swap(0, 1);
                self.used = 1;
            }
        }
        self.rewrites().last().map_or(Ok(()), Rewrite::check)
    }

    /// The result of the last run, whose input was `source`.
    pub fn text<'a>(&'a self, source: &'a str) -> Result<&'a str> {
        self.rewrites().last().map_or(Ok(source), Rewrite::text)
    }

    pub fn rewrites(&self) -> &[Rewrite] {
        &self.rewrites[..self.used]
    }

    pub fn source_of(&self, span: Span) -> Span {
        self.rewrites().iter().rev().fold(span, |span, rewrite| rewrite.mapper()(span))
    }
}

/// Follows a script of edits. A positive change inserts a character, which points at the last one
/// consumed. Any other replaces the next character, and then deletes as many as it is below zero.
pub(super) fn transform(text: &str, edits: impl Iterator<Item = (char, isize)>, out: &mut Rewrite) {
    if !out.is_tracked() {
        return edits.for_each(|(c, _)| out.put_char(c, 0..0));
    }
    let mut source = char_ranges(text).map(|(range, _)| range);
    let mut consumed = Rewrite::NOTHING;
    for (c, change) in edits {
        if change <= 0 {
            consumed = source.next().unwrap_or(consumed);
        }
        out.put_char(c, consumed.clone());
        for _ in change..0 {
            consumed = source.next().unwrap_or(consumed);
        }
    }
}
