//! Where the stages put their tokens.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use hashbrown::HashSet;

use crate::error::{Error, Result};
use crate::runtime::pool::Spare;
use crate::runtime::workers::Interrupt;
use crate::text::align::Rewrite;
use crate::text::span::{Pieces, Span};

/// How many tokens may be made between two looks at the interrupt.
const POLL_TOKENS: usize = 1 << 17;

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

/// Working memory that outlives a call.
#[derive(Default)]
pub(crate) struct Buffers {
    pub rewrites: Spare<Box<Rewrite>>,
    pub pieces: Spare<Box<Pieces>>,
    pub models: crate::model::Scratch,
    pub spellings: Spellings,
}

/// The state of the sink before a piece, so that the piece's tokens can be found again.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub tokens: usize,
    pub word: u32,
    unknowns: usize,
    oddities: usize,
}

pub(crate) struct Sink<'a> {
    pub ids: Vec<u32>,
    /// Parallel to `ids` if `tracked`. A span is relative to the text of the stage that is running.
    pub places: Vec<Place>,
    pub unknowns: Vec<Unknown>,
    pub tracked: bool,
    pub spelled: bool,
    pub word: u32,
    /// Ids that the model must act as if it did not have.
    pub hidden: Option<&'a HashSet<u32>>,
    /// If set, ids may be left out for now, to be put in later and counted for this owner.
    pub queue_as: Option<usize>,
    pub rng: fastrand::Rng,
    pub buffers: &'a mut Buffers,
    oddities: usize,
    enough: usize,
    next_poll: usize,
    interrupt: &'a Interrupt<'a>,
    on_calling_thread: bool,
}

impl<'a> Sink<'a> {
    pub fn new(buffers: &'a mut Buffers, interrupt: &'a Interrupt<'a>, on_calling_thread: bool) -> Self {
        Self {
            ids: Vec::new(),
            places: Vec::new(),
            unknowns: Vec::new(),
            tracked: false,
            spelled: false,
            word: 0,
            hidden: None,
            queue_as: None,
            rng: fastrand::Rng::with_seed(0),
            buffers,
            oddities: 0,
            enough: usize::MAX,
            next_poll: POLL_TOKENS,
            interrupt,
            on_calling_thread,
        }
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
            let spellings = &mut self.buffers.spellings;
            let start = spellings.text.len();
            spellings.text.push_str(text);
            spellings.tokens.push((self.ids.len() - 1, start..spellings.text.len()));
        }
    }

    /// Spells the last token as the last `len` bytes of the spelling before, without storing them again.
    pub fn spell_as_suffix(&mut self, len: usize) {
        if self.spelled {
            let spellings = &mut self.buffers.spellings;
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
        self.next_poll = self.next_poll.min(mark.tokens + POLL_TOKENS);
        let spelled = &mut self.buffers.spellings.tokens;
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

    /// Makes [`Self::checkpoint`] fail with [`Error::Enough`] once there are `more` further tokens.
    pub fn stop_after(&mut self, more: usize) {
        self.enough = self.ids.len().saturating_add(more);
    }

    /// Counts tokens that are queued towards those that are wanted.
    pub fn promise(&mut self, tokens: usize) {
        self.enough -= tokens;
    }

    pub fn without_limit<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let enough = std::mem::replace(&mut self.enough, usize::MAX);
        let result = work(self);
        self.enough = enough;
        result
    }

    /// How many more tokens are wanted.
    #[inline(always)]
    pub fn wanted(&self) -> usize {
        self.enough.saturating_sub(self.ids.len())
    }

    /// Called between pieces, when every token so far is final.
    #[inline(always)]
    pub fn checkpoint(&mut self) -> Result<()> {
        if self.ids.len() >= self.next_poll {
            self.poll()?;
        }
        if self.ids.len() >= self.enough { Err(Error::Enough) } else { Ok(()) }
    }

    #[cold]
    pub fn poll(&mut self) -> Result<()> {
        self.next_poll = self.ids.len() + POLL_TOKENS;
        if self.interrupt.poll(self.on_calling_thread) { Err(Error::Interrupted) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn visible(&self, id: Option<u32>) -> Option<u32> {
        id.filter(|id| !self.hidden.is_some_and(|hidden| hidden.contains(id)))
    }
}
