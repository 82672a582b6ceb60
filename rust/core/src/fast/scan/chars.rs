//! Walks the classes of a text one character at a time, as a regex would.

use super::classes::{CONTINUATION, NUMBER};

pub(super) fn has(flags: u8) -> impl Fn(u8) -> bool {
    move |class| class & flags != 0
}

#[derive(Clone, Copy)]
pub(super) struct Chars<'a>(pub &'a [u8]);

impl Chars<'_> {
    pub fn next(self, at: usize) -> usize {
        self.any(at + 1, |_| false)
    }

    /// The end of zero or more wanted characters from `at`.
    pub fn any(self, at: usize, wanted: impl Fn(u8) -> bool) -> usize {
        self.0[at..]
            .iter()
            .position(|&class| (class != CONTINUATION) & !wanted(class))
            .map_or(self.0.len(), |len| at + len)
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
