//! Where the stages put their tokens.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::error::Result;
use crate::text::span::Span;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Place {
    pub span: Span,
    pub word: u32,
}

/// Text that the model has no token for.
#[derive(Debug, Clone, Copy)]
pub struct Unknown {
    pub span: Span,
    /// It left no token, not even the unknown one.
    pub dropped: bool,
}

/// Tokens whose text is not their vocabulary entry: added tokens with the white space that they
/// took, and Unigram's unknown token.
#[derive(Default)]
pub(crate) struct Spellings {
    pub text: String,
    pub tokens: Vec<(usize, Range<usize>)>,
}

impl Spellings {
    pub fn clear(&mut self) {
        self.text.clear();
        self.tokens.clear();
    }
}

/// The state of the sink before a piece, so that the piece's tokens can be found again.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub tokens: usize,
    pub word: u32,
    unknowns: usize,
    oddities: usize,
}

#[derive(Default)]
pub(crate) struct Sink {
    pub ids: Vec<u32>,
    /// Parallel to `ids` if `tracked`. A span is relative to the text of the stage that is running.
    pub places: Vec<Place>,
    pub unknowns: Vec<Unknown>,
    pub spellings: Spellings,
    /// Places and unknowns are kept.
    pub tracked: bool,
    /// Spellings are kept.
    pub spelled: bool,
    /// The number of the word that the next token belongs to.
    pub word: u32,
    oddities: usize,
}

impl Sink {
    pub fn tracked() -> Self {
        Self { tracked: true, ..Self::default() }
    }

    #[inline(always)]
    pub fn push(&mut self, id: u32, span: Span) {
        self.ids.push(id);
        if self.tracked {
            self.places.push(Place { span, word: self.word });
        }
    }

    pub fn reserve(&mut self, tokens: usize) -> Result<()> {
        self.ids.try_reserve(tokens)?;
        Ok(self.places.try_reserve(if self.tracked { tokens } else { 0 })?)
    }

    /// Makes room for all that may be said about `text`.
    #[inline]
    pub fn reserve_for(&mut self, text: &str) -> Result<()> {
        if self.tracked {
            self.unknowns.try_reserve(text.len())?;
        }
        if self.spelled {
            self.spellings.text.try_reserve(text.len())?;
            self.spellings.tokens.try_reserve(text.len())?;
        }
        self.reserve(text.len())
    }

    pub fn note_unknown(&mut self, span: Span, dropped: bool) {
        if self.tracked {
            self.oddities += 1;
            self.unknowns.push(Unknown { span, dropped });
        }
    }

    /// Gives the last token its own spelling.
    pub fn spell(&mut self, text: &str) {
        if self.tracked {
            self.oddities += 1;
        }
        if self.spelled {
            let spellings = &mut self.spellings;
            let start = spellings.text.len();
            spellings.text.push_str(text);
            spellings.tokens.push((self.ids.len() - 1, start..spellings.text.len()));
        }
    }

    /// Spells the last token as the last `len` bytes of the spelling before, without storing them again.
    pub fn spell_as_suffix(&mut self, len: usize) {
        if self.spelled {
            let spellings = &mut self.spellings;
            spellings.tokens.push((self.ids.len() - 1, spellings.text.len() - len..spellings.text.len()));
        }
    }

    #[inline(always)]
    pub fn mark(&self) -> Mark {
        Mark {
            tokens: self.ids.len(),
            word: self.word,
            unknowns: self.unknowns.len(),
            oddities: self.oddities,
        }
    }

    /// Whether ids and places say all there is to say about the tokens since `mark`.
    pub fn is_ordinary_since(&self, mark: Mark) -> bool {
        self.oddities == mark.oddities
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.ids.truncate(mark.tokens);
        self.places.truncate(mark.tokens);
        self.unknowns.truncate(mark.unknowns);
        self.word = mark.word;
        let spelled = &mut self.spellings.tokens;
        spelled.truncate(spelled.partition_point(|(token, _)| *token < mark.tokens));
    }

    /// Moves the spans made since `mark` into the terms of the stage before.
    #[inline]
    pub fn remap(&mut self, mark: Mark, mut map: impl FnMut(Span) -> Span) {
        if self.tracked {
            let spans = self.places[mark.tokens..].iter_mut().map(|place| &mut place.span);
            spans.filter(|span| !span.is_pinned()).for_each(|span| *span = map(*span));
            self.unknowns[mark.unknowns..].iter_mut().for_each(|unknown| unknown.span = map(unknown.span));
        }
    }

    #[inline]
    pub fn shift(&mut self, mark: Mark, by: usize) {
        if by != 0 {
            self.remap(mark, |span| span.shifted(by));
        }
    }
}
