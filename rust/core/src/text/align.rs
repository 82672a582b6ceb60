//! A rewritten text, with the way back to its source.
//!
//! Every output character points at one input character, in order. That takes a few runs to record,
//! and only the ends of tokens are ever mapped back.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::runtime::memory;
use crate::text::span::Span;

/// Output from `output` up to the next run.
#[derive(Clone, Copy)]
struct Origin {
    output: u32,
    source: u32,
    /// The length of the one source character that the run points at, or 0 for a byte-for-byte copy.
    width: u32,
}

#[derive(Default)]
pub(crate) struct Rewrite {
    bytes: Vec<u8>,
    runs: Vec<Origin>,
    tracked: bool,
    /// Something was left out for lack of memory, which [`Self::check`] reports.
    is_starved: bool,
}

impl Rewrite {
    /// Stands for the source of text that is inserted before the first character.
    pub const NOTHING: Range<usize> = Span::BEFORE as usize..Span::BEFORE as usize + 1;

    pub fn reset(&mut self, tracked: bool) {
        self.bytes.clear();
        self.runs.clear();
        (self.tracked, self.is_starved) = (tracked, false);
    }

    pub fn is_tracked(&self) -> bool {
        self.tracked
    }

    /// Fails if the text is not whole.
    pub fn check(&self) -> Result<()> {
        if self.is_starved { Err(Error::OutOfMemory) } else { self.check_length(0) }
    }

    pub fn text(&self) -> Result<&str> {
        self.check()?;
        simdutf8::basic::from_utf8(&self.bytes)
            .map_err(|_| Error::Encode("normalizing broke the text".into()))
    }

    /// Makes room for a stage that can grow a text without bound.
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        self.check_length(more)?;
        Ok(self.bytes.try_reserve(more)?)
    }

    fn check_length(&self, more: usize) -> Result<()> {
        if self.bytes.len().saturating_add(more) >= Span::BEFORE as usize {
            return Err(Error::Encode("the text grows past the limit of 2 GiB when it is normalized".into()));
        }
        Ok(())
    }

    pub fn truncate(&mut self, len: usize) {
        self.bytes.truncate(len);
        self.runs.truncate(self.runs.partition_point(|run| (run.output as usize) < len));
    }

    /// Appends `source[range]` unchanged.
    #[inline]
    pub fn copy(&mut self, source: &str, range: Range<usize>) {
        if !range.is_empty() {
            self.note_copy(range.start);
            self.extend(&source.as_bytes()[range]);
        }
    }

    /// Appends `text`, all of which points at the source character `from`.
    #[inline]
    pub fn put(&mut self, text: &str, from: Range<usize>) {
        if !text.is_empty() {
            self.note_point(from);
            self.extend(text.as_bytes());
        }
    }

    #[inline]
    pub fn put_char(&mut self, c: char, from: Range<usize>) {
        let mut utf8 = [0; 4];
        let len = c.encode_utf8(&mut utf8).len();
        self.note_point(from);
        self.append(&utf8, len);
    }

    /// Appends the first `len` bytes of `block`, with a copy of fixed size. Call a `note_` method first.
    #[inline(always)]
    pub fn append<const N: usize>(&mut self, block: &[u8; N], len: usize) {
        let end = self.bytes.len() + len;
        self.extend(block);
        self.bytes.truncate(end);
    }

    #[inline(always)]
    fn extend(&mut self, bytes: &[u8]) {
        if self.bytes.capacity() - self.bytes.len() >= bytes.len() || self.grow(bytes.len()) {
            self.bytes.extend_from_slice(bytes);
        }
    }

    #[inline(always)]
    fn note(&mut self, origin: Origin) {
        self.is_starved = self.is_starved || memory::push(&mut self.runs, origin).is_err();
    }

    #[cold]
    fn grow(&mut self, more: usize) -> bool {
        self.is_starved = self.is_starved || self.bytes.try_reserve(more).is_err();
        !self.is_starved
    }

    /// The bytes appended next match those from `source` on, one for one.
    #[inline(always)]
    pub fn note_copy(&mut self, source: usize) {
        if self.tracked {
            let (output, source) = (self.bytes.len() as u32, source as u32);
            let continues = |run: &Origin| run.width == 0 && run.source + (output - run.output) == source;
            if !self.runs.last().is_some_and(continues) {
                self.note(Origin { output, source, width: 0 });
            }
        }
    }

    /// The bytes appended next all point at the source character `from`.
    #[inline(always)]
    pub fn note_point(&mut self, from: Range<usize>) {
        if self.tracked {
            self.note(Origin {
                output: self.bytes.len() as u32,
                source: from.start as u32,
                width: from.len() as u32,
            });
        }
    }

    /// Takes back the last `count` bytes.
    pub fn retract(&mut self, count: usize) {
        self.bytes.truncate(self.bytes.len().saturating_sub(count));
        while self.runs.last().is_some_and(|run| run.output as usize >= self.bytes.len()) {
            self.runs.pop();
        }
    }

    /// A function from spans of the output to spans of the source, quickest on spans in order.
    pub fn mapper(&self) -> impl FnMut(Span) -> Span {
        let (mut first, mut last) = (0, 0);
        move |span| {
            let start = if span.start == Span::BEFORE {
                span.start
            } else {
                self.source(&mut first, span.start).start
            };
            let end =
                if span.end == Span::BEFORE { span.end } else { self.source(&mut last, span.end - 1).end };
            Span { start, end }
        }
    }

    /// How many leading output bytes come from the first `source_len` bytes of the source.
    pub fn leading(&self, source_len: usize) -> usize {
        if source_len == 0 || !self.tracked {
            return 0;
        }
        let mut cursor = 0;
        let leads = |start: u32| start == Span::BEFORE || (start as usize) < source_len;
        (0..self.bytes.len() as u32).take_while(|&at| leads(self.source(&mut cursor, at).start)).count()
    }

    #[inline]
    fn source(&self, cursor: &mut usize, at: u32) -> Span {
        if self.runs[*cursor].output > at || self.runs.get(*cursor + 8).is_some_and(|run| run.output <= at) {
            *cursor = self.runs.partition_point(|run| run.output <= at) - 1;
        }
        while self.runs.get(*cursor + 1).is_some_and(|run| run.output <= at) {
            *cursor += 1;
        }
        match self.runs[*cursor] {
            Origin { source: Span::BEFORE, .. } => Span { start: Span::BEFORE, end: Span::BEFORE },
            Origin { output, source, width: 0 } => {
                Span { start: source + (at - output), end: source + (at - output) + 1 }
            }
            Origin { source, width, .. } => Span { start: source, end: source + width },
        }
    }
}

/// Each character of `text` with its bytes' range.
pub(crate) fn char_ranges(text: &str) -> impl Iterator<Item = (Range<usize>, char)> {
    text.char_indices().map(|(at, c)| (at..at + c.len_utf8(), c))
}
