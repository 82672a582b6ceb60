//! Finds stop ids, and stop strings in text that comes in pieces, by the method of Knuth, Morris and Pratt.
//!
//! Its state is the longest start of a stop that the text ends with, which is just what must be held back.

use crate::error::{Error, Result};
use crate::runtime::memory;

#[derive(Clone, Default)]
pub struct Stops {
    stops: Vec<Stop>,
    /// Sorted.
    ids: Vec<u32>,
    /// The text keeps the stop that ends it.
    pub(super) included: bool,
    found: Option<usize>,
    found_id: Option<u32>,
}

/// What ended a stream.
pub enum Stopped<'a> {
    Text(&'a str),
    Id(u32),
}

#[derive(Clone)]
struct Stop {
    text: String,
    /// For each number of matched bytes, the longest shorter match that ends in the same place.
    fallbacks: Vec<usize>,
    matched: usize,
}

impl Stops {
    pub fn new(texts: Vec<String>, mut ids: Vec<u32>, included: bool) -> Result<Self> {
        if let Some(at) = texts.iter().position(String::is_empty) {
            return Err(Error::Encode(format!(
                "stop string {at} is empty, and would end every text at once"
            )));
        }
        let stops = texts.into_iter().map(Stop::new).collect::<Result<_>>()?;
        ids.sort_unstable();
        Ok(Self { stops, ids, included, found: None, found_id: None })
    }

    #[inline]
    pub(super) fn found(&self) -> Option<Stopped<'_>> {
        self.found.map(|at| Stopped::Text(&self.stops[at].text)).or(self.found_id.map(Stopped::Id))
    }

    #[inline]
    pub(super) fn has_id(&self, id: u32) -> bool {
        self.ids.binary_search(&id).is_ok()
    }

    /// A stop string that the text before it completed still comes first.
    pub(super) fn end_at(&mut self, id: u32) {
        self.found_id = Some(id);
    }

    /// Reads `text` from `new` on, and returns how much of it may be given. The stop that ends first
    /// wins, and then the first in the list.
    #[inline]
    pub(super) fn read(&mut self, text: &str, new: usize) -> usize {
        let (mut first, mut held) = (None, 0);
        for (at, stop) in self.stops.iter_mut().enumerate() {
            if let Some(last) = text.as_bytes()[new..].iter().position(|&byte| stop.advance(byte))
                && first.is_none_or(|(earliest, _)| last < earliest)
            {
                first = Some((last, at));
            }
            held = held.max(stop.matched);
        }
        // A match may begin in text that a flush has given already.
        let Some((last, at)) = first else { return text.len().saturating_sub(held) };
        self.found = Some(at);
        (new + last + 1).saturating_sub(if self.included { 0 } else { self.stops[at].text.len() })
    }
}

impl Stop {
    fn new(text: String) -> Result<Self> {
        let mut stop = Self { fallbacks: memory::collect((0..=text.len()).map(|_| 0))?, text, matched: 0 };
        for at in 1..stop.text.len() {
            stop.advance(stop.text.as_bytes()[at]);
            stop.fallbacks[at + 1] = stop.matched;
        }
        Ok(Self { matched: 0, ..stop })
    }

    /// Whether `byte` completes the stop.
    #[inline]
    fn advance(&mut self, byte: u8) -> bool {
        while self.text.as_bytes().get(self.matched) != Some(&byte) {
            if self.matched == 0 {
                return false;
            }
            self.matched = self.fallbacks[self.matched];
        }
        self.matched += 1;
        self.matched == self.text.len()
    }
}
