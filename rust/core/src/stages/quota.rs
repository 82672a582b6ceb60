//! Stops the stages once truncation has all the tokens that it needs.

use super::sink::Sink;
use crate::error::{Error, Result};

/// The number of tokens at which the sink has enough.
#[derive(Clone, Copy)]
pub(crate) struct Quota(usize);

impl Quota {
    pub fn new(sink: &Sink, wanted: usize) -> Self {
        Self(sink.ids.len().saturating_add(wanted))
    }

    /// Counts tokens that are not in the sink.
    pub fn promise(&mut self, tokens: usize) {
        self.0 = self.0.saturating_sub(tokens);
    }

    /// How many more tokens are wanted.
    #[inline(always)]
    pub fn wanted(self, sink: &Sink) -> usize {
        self.0.saturating_sub(sink.ids.len())
    }

    /// Called between words, when every token so far is final.
    #[inline(always)]
    pub fn check(self, sink: &Sink) -> Result<()> {
        if sink.ids.len() >= self.0 { Err(Error::Enough) } else { Ok(()) }
    }
}
