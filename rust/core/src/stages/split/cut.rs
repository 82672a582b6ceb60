//! The steps that cut a piece.

use crate::error::{Error, Result};
use crate::plan::{Behavior, Class};
use crate::stages::pattern::Matcher;
use crate::text::align::char_ranges;
use crate::text::span::Pieces;
use crate::text::unicode::{self, scripts::Scripts};

pub(crate) enum Cut {
    Pattern { pattern: Box<dyn Matcher>, behavior: Behavior, invert: bool },
    Class { class: Class, behavior: Behavior },
    Words(regex::Regex),
    Scripts(Scripts),
    FixedLength(usize),
}

impl Class {
    #[inline]
    pub(crate) fn contains(self, c: char) -> bool {
        match self {
            Self::Whitespace => c.is_whitespace(),
            Self::Punctuation => unicode::is_punctuation(c),
            Self::Digit => c.is_numeric(),
        }
    }
}

impl Cut {
    pub(super) fn words() -> Self {
        Self::Words(regex::Regex::new(r"\w+|[^\w\s]+").expect("the pattern is valid"))
    }

    pub(super) fn scripts() -> Self {
        Self::Scripts(Scripts::new())
    }

    pub(super) fn fixed_length(length: usize) -> Result<Self> {
        if length == 0 {
            return Err(Error::Config("pre_tokenizer.length must be at least 1".into()));
        }
        Ok(Self::FixedLength(length))
    }

    pub fn apply(&self, text: &str, pieces: &mut Pieces) -> Result<()> {
        pieces.reset(text)?;
        match *self {
            Self::Pattern { ref pattern, behavior, invert } => {
                let mut splitter = PieceMaker::new(behavior, invert, pieces);
                pattern.find_all(text, &mut |start, end| splitter.found(start, end))?;
                splitter.finish(text.len());
            }
            Self::Class { class, behavior } => {
                let mut splitter = PieceMaker::new(behavior, false, pieces);
                char_ranges(text)
                    .filter(|&(_, c)| class.contains(c))
                    .for_each(|(at, _)| splitter.found(at.start, at.end));
                splitter.finish(text.len());
            }
            Self::Words(ref regex) => {
                regex.find_iter(text).for_each(|word| pieces.push(word.start(), word.end()))
            }
            Self::Scripts(ref scripts) => {
                let mut last = None;
                let known = text.char_indices().filter_map(|(at, c)| Some((at, scripts.of(c)?)));
                // Characters of no script are lost if they come first, as in the reference.
                cut_at(
                    known.filter(|&(_, script)| last.replace(script) != Some(script)).map(|(at, _)| at),
                    text,
                    pieces,
                );
            }
            Self::FixedLength(length) => {
                cut_at(text.char_indices().step_by(length).map(|(at, _)| at), text, pieces)
            }
        }
        Ok(())
    }
}

fn cut_at(starts: impl Iterator<Item = usize>, text: &str, pieces: &mut Pieces) {
    starts.chain([text.len()]).reduce(|start, end| {
        pieces.push(start, end);
        end
    });
}

/// Turns matches into pieces. The text is a row of stretches, each a delimiter or not, and a
/// behaviour says which neighbours join.
struct PieceMaker<'a> {
    behavior: Behavior,
    invert: bool,
    pieces: &'a mut Pieces,
    piece_start: usize,
    end: usize,
    last_was_delimiter: Option<bool>,
}

impl<'a> PieceMaker<'a> {
    fn new(behavior: Behavior, invert: bool, pieces: &'a mut Pieces) -> Self {
        Self { behavior, invert, pieces, piece_start: 0, end: 0, last_was_delimiter: None }
    }

    #[inline]
    fn found(&mut self, start: usize, end: usize) {
        if start > self.end {
            self.stretch(start, self.invert);
        }
        self.stretch(end, !self.invert);
    }

    fn finish(mut self, len: usize) {
        if len > self.end {
            self.stretch(len, self.invert);
        }
        self.pieces.push(self.piece_start, len);
    }

    #[inline]
    fn stretch(&mut self, end: usize, is_delimiter: bool) {
        let joins = self.last_was_delimiter.is_some_and(|last| match self.behavior {
            Behavior::Removed | Behavior::Isolated => false,
            Behavior::MergedWithPrevious => is_delimiter && !last,
            Behavior::MergedWithNext => last && !is_delimiter,
            Behavior::Contiguous => last == is_delimiter,
        });
        if !joins {
            self.pieces.push(self.piece_start, self.end);
            self.piece_start =
                if is_delimiter && self.behavior == Behavior::Removed { end } else { self.end };
        }
        self.end = end;
        self.last_was_delimiter = Some(is_delimiter);
    }
}
