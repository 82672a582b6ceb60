//! Walks the classes of a text one character at a time, as a regex would.

use super::classes::{CONTINUATION, NUMBER};

pub(super) fn has(flags: u8) -> impl Fn(u8) -> bool {
    move |class| class & flags != 0
}

#[derive(Clone, Copy)]
pub(super) struct Chars<'a>(pub &'a [u8]);

impl Chars<'_> {
    pub fn next(self, at: usize) -> usize {
        self.0[at + 1..]
            .iter()
            .position(|&class| class != CONTINUATION)
            .map_or(self.0.len(), |len| at + 1 + len)
    }

    /// The end of zero or more wanted characters from `at`.
    pub fn any(self, at: usize, wanted: impl Fn(u8) -> bool) -> usize {
        let stops = |&class: &u8| (class != CONTINUATION) & !wanted(class);
        // Only long pieces come this way. Without an early exit, a chunk compiles to vector code.
        let goes_on = |chunk: &&[u8; 32]| !chunk.iter().fold(false, |found, class| found | stops(class));
        let at = at + 32 * self.0[at..].as_chunks().0.iter().take_while(goes_on).count();
        self.0[at..].iter().position(stops).map_or(self.0.len(), |len| at + len)
    }

    /// The end of one or more.
    pub fn some(self, at: usize, wanted: impl Fn(u8) -> bool) -> Option<usize> {
        Some(self.any(at, wanted)).filter(|&end| end > at)
    }

    pub fn digits(self, at: usize, most: usize) -> Option<usize> {
        let after = |&at: &usize| (self.0.get(at) == Some(&NUMBER)).then(|| self.next(at));
        std::iter::successors(after(&at), after).take(most).last()
    }
}
