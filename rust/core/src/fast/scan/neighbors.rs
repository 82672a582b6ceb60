//! Cuts that depend only on the characters on either side.

use super::classes::{Classes, Window};
use crate::runtime::simd::{Simd, low_bits};
use crate::text::span::{Pieces, Positions};
use crate::text::unicode::{is_punctuation, is_word};

const WORD: u8 = 1;
const SYMBOL: u8 = 2;
const ALONE: u8 = 4;

/// Splitters that drop white space.
#[derive(Clone, Copy)]
pub(crate) enum Runs {
    Whitespace,
    /// Also isolates punctuation.
    Bert,
    /// Also separates words from symbols.
    Words,
}

impl Runs {
    pub(super) fn classes(self) -> Classes {
        Classes::new(move |c| match self {
            _ if c.is_whitespace() => 0,
            Self::Bert if is_punctuation(c) => ALONE,
            Self::Words if !is_word(c) => SYMBOL,
            _ => WORD,
        })
    }
}

#[inline(always)]
pub(super) fn cut_runs<S: Simd>(simd: S, len: usize, classes: &[u8], pieces: &mut Pieces) {
    let mut windows = Overlapping::new(len);
    while let Some((at, window, fresh)) = windows.next(simd, classes) {
        let (word, symbol, alone) = (window.all(WORD), window.all(SYMBOL), window.all(ALONE));
        // `\w+` and `[^\w\s]+` change at the ends of their runs, and isolated punctuation on both sides.
        let edges = fresh & ((word ^ word << 1) | (symbol ^ symbol << 1) | alone | alone << 1);
        let kept = word | symbol | alone;
        pieces.starts.push_bits(at, edges & kept);
        pieces.ends.push_bits(at, edges & kept << 1);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Group {
    Space,
    Newline,
    Letter,
    Digit,
    Other,
}

const GROUPS: usize = 5;

/// Which groups of characters must stay together when one follows the other.
#[derive(Clone, Copy)]
pub(crate) struct Joins {
    /// Stands for a space in the vocabulary.
    pub marker: char,
    /// All ones or zero, by `[left][right]`.
    masks: [[u64; GROUPS]; GROUPS],
}

impl Joins {
    pub fn none(marker: char) -> Self {
        Self { marker, masks: [[0; GROUPS]; GROUPS] }
    }

    /// Cuts only where a run of spaces starts.
    pub fn up_to_spaces(marker: char) -> Self {
        let mut joins = Self { marker, masks: [[u64::MAX; GROUPS]; GROUPS] };
        joins.masks[1..].iter_mut().for_each(|row| row[Group::Space as usize] = 0);
        joins
    }

    pub fn group(&self, c: char) -> Group {
        match c {
            _ if c == ' ' || c == self.marker => Group::Space,
            '\n' => Group::Newline,
            '0'..='9' => Group::Digit,
            _ if c.is_alphabetic() => Group::Letter,
            _ => Group::Other,
        }
    }

    pub fn join(&mut self, left: char, right: char) {
        self.masks[self.group(left) as usize][self.group(right) as usize] = u64::MAX;
    }

    /// Joins any two groups, unless all characters of one of them are `known`.
    pub fn join_unless_one_is(&mut self, known: impl Fn(char) -> bool) {
        let mut unsure = vec![Group::Letter, Group::Other];
        unsure.extend(" \n0123456789".chars().filter(|&c| !known(c)).map(|c| self.group(c)));
        for &left in &unsure {
            unsure.iter().for_each(|&right| self.masks[left as usize][right as usize] = u64::MAX);
        }
    }

    pub fn joins(&self, left: char, right: char) -> bool {
        self.masks[self.group(left) as usize][self.group(right) as usize] != 0
    }

    pub fn cuts_anywhere(&self) -> bool {
        self.masks.as_flattened().contains(&0)
    }

    pub(super) fn classes(self) -> Classes {
        Classes::new(move |c| 1 << self.group(c) as u8)
    }

    #[inline(always)]
    pub(super) fn cut<S: Simd>(&self, simd: S, len: usize, classes: &[u8], cuts: &mut Positions) {
        let mut windows = Overlapping::new(len);
        while let Some((at, window, fresh)) = windows.next(simd, classes) {
            let groups = [window.all(1), window.all(2), window.all(4), window.all(8), window.all(16)];
            // No pattern here: a cut falls wherever no token holds these two groups side by side.
            let mut joined = 0;
            for (left, row) in groups.iter().zip(&self.masks) {
                joined |=
                    left << 1 & groups.iter().zip(row).fold(0, |any, (right, mask)| any | (right & mask));
            }
            cuts.push_bits(at, fresh & !joined);
        }
    }
}

/// Windows that each begin with the last character of the one before, up to and including the end of the text.
struct Overlapping {
    at: Option<usize>,
    len: usize,
}

impl Overlapping {
    fn new(len: usize) -> Self {
        Self { at: Some(0), len }
    }

    /// The window's position, the window, and the character boundaries that no earlier window has dealt with.
    #[inline(always)]
    fn next<'a, S: Simd>(&mut self, simd: S, classes: &'a [u8]) -> Option<(usize, Window<'a, S>, u64)> {
        let at = self.at?;
        let window = Window::new(simd, classes, at);
        let boundaries = !window.continuation & low_bits(self.len - at + 1);
        self.at = (self.len - at >= 64).then(|| at + boundaries.ilog2() as usize);
        Some((at, window, boundaries & !u64::from(at > 0)))
    }
}
