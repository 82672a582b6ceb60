//! The GPT patterns, 64 bytes at a time.
//!
//! A window always begins where a piece begins, so nothing carries over from the one before. Starts
//! that could depend on text beyond the window are not trusted, and the next window begins at the
//! last trusted one. If there is none, [`piece::end`] finds one piece the slow way.

use super::classes::{Window, extend};
use super::style::{Family, LOWER, NUMBER, SPACE, SPECIAL, Style, TRAILER, UPPER, WHITE};
use super::{deepseek, piece};
use crate::runtime::simd::{Simd, bits, low_bits};
use crate::text::span::Positions;

/// Leaves room for a contraction to end inside the window.
const TRUSTED: usize = 60;

#[inline(always)]
pub(super) fn cut<S: Simd>(simd: S, style: &Style, text: &[u8], classes: &[u8], cuts: &mut Positions) {
    cuts.push(0);
    let mut at = 0;
    while at < text.len() {
        let (rest, window) = (&text[at..], Window::new(simd, classes, at));
        let (starts, trusted) = match style.family {
            Family::DeepSeek => {
                let (starts, open) = deepseek::starts(&window, rest.len());
                (starts, trusted(rest, open))
            }
            _ => Masks::new(window, style, rest).starts(),
        };
        let found = starts & low_bits(trusted.min(rest.len())) & !1;
        cuts.push_bits(at, found);
        if trusted > rest.len() {
            return cuts.push(text.len());
        } else if found != 0 {
            at += found.ilog2() as usize;
        } else {
            at += piece::end(style, rest, &classes[at..text.len()]);
            cuts.push(at);
        }
    }
}

/// How many of a window's starts to trust, if runs of `open` split according to what follows them.
#[inline(always)]
fn trusted(text: &[u8], open: u64) -> usize {
    if text.len() < 64 { 64 } else { TRUSTED.min(64 - open.leading_ones() as usize) }
}

struct Masks<'a, S> {
    window: Window<'a, S>,
    style: &'a Style,
    text: &'a [u8],
    upper: u64,
    lower: u64,
    number: u64,
    white: u64,
    other: u64,
    after_space: u64,
}

impl<'a, S: Simd> Masks<'a, S> {
    #[inline(always)]
    fn new(window: Window<'a, S>, style: &'a Style, text: &'a [u8]) -> Self {
        let upper = if style.family == Family::Cased { window.all(UPPER) } else { 0 };
        let (lower, number, white) = (window.all(LOWER), window.all(NUMBER), window.all(WHITE));
        let other = low_bits(text.len()) & !(upper | lower | number | white);
        Self {
            after_space: window.leads(SPACE) << 1,
            window,
            style,
            text,
            upper,
            lower,
            number,
            white,
            other,
        }
    }

    /// Where pieces start, and how many bits of that to trust.
    #[inline(always)]
    fn starts(&self) -> (u64, usize) {
        let trusted = trusted(self.text, self.white | (self.upper & !self.lower));
        match self.style.family {
            Family::Gpt2 => (self.with_contractions(self.gpt2(), trusted), trusted),
            Family::Cased => self.with_case(self.llama(), trusted),
            _ => (self.with_contractions(self.llama(), trusted), trusted),
        }
    }

    #[inline(always)]
    fn gpt2(&self) -> u64 {
        let (number, digits) = if self.style.digits_apart { (0, self.digits()) } else { (self.number, 0) };
        let words =
            (run_starts(self.lower) | run_starts(number) | run_starts(self.other)) & !self.after_space;
        words
            | digits
            | run_starts(self.white)
            | self.window.last_before(self.white, self.lower | number | self.other)
    }

    #[inline(always)]
    fn llama(&self) -> u64 {
        let letter = self.upper | self.lower;
        let trailer = self.window.leads(TRAILER);
        let trailing = extend(self.other << 1 & trailer & self.white, trailer);
        let (other, white) = (self.other & !trailing, self.white & !trailing);
        let (newline, blank) = (white & trailer, white & !trailer);

        let punctuation = run_starts(other) & !self.after_space;
        let words = run_starts(letter) & !(blank << 1) & !self.window.next_chars(punctuation);
        let after_last_newline = unless_run_meets(newline << 1 & blank, blank, newline);
        let spaces = run_starts(white)
            | after_last_newline
            | self.window.last_before(blank, letter | self.number | other);
        punctuation | words | spaces | self.digits()
    }

    #[inline(always)]
    fn digits(&self) -> u64 {
        digit_groups(&self.window, self.number, self.style.max_digits)
    }

    /// A contraction at the start of a piece is a piece.
    #[inline(always)]
    fn with_contractions(&self, mut starts: u64, trusted: usize) -> u64 {
        for quote in bits(self.window.leads(SPECIAL) & starts & low_bits(trusted)) {
            if let Some(len) = self.style.contraction(&self.text[quote..]) {
                starts = (starts & !(2 << quote)) | 1 << (quote + len);
            }
        }
        starts
    }

    /// Splits words at changes of case, and lets them keep their contraction.
    #[inline(always)]
    fn with_case(&self, mut starts: u64, mut trusted: usize) -> (u64, usize) {
        let letter = self.upper | self.lower;
        let (capital, small, caseless) =
            (letter & !self.lower, letter & !self.upper, self.upper & self.lower);
        starts |= capital & extend(small, self.lower) << 1;
        starts |= unless_run_meets(caseless << 1 & capital, capital, letter);

        let special = self.window.leads(SPECIAL);
        let mark_after_punctuation = special & letter & self.other << 1;
        trusted = trusted.min(mark_after_punctuation.trailing_zeros() as usize);
        for quote in bits(special & !letter & letter << 1 & low_bits(trusted)) {
            let Some(len) = self.style.contraction(&self.text[quote..]) else { continue };
            let end = quote + len;
            starts = (starts & !(low_bits(len) << quote)) | 1 << end;
            if (letter | special) >> end & 1 != 0 {
                // The masks took what follows for part of this word.
                return (starts, trusted.min(end + 1));
            }
        }
        (starts, trusted)
    }
}

#[inline(always)]
pub(super) fn run_starts(mask: u64) -> u64 {
    mask & !(mask << 1)
}

/// Those of `starts` whose run of `runs` is not followed by one of `meets`.
#[inline(always)]
pub(super) fn unless_run_meets(mut starts: u64, runs: u64, meets: u64) -> u64 {
    for end in bits(starts.wrapping_add(runs) & !runs & meets) {
        starts &= !(1 << (starts & low_bits(end)).ilog2());
    }
    starts
}

/// The starts of the groups of up to `most` digits.
#[inline(always)]
pub(super) fn digit_groups<S: Simd>(window: &Window<S>, number: u64, most: usize) -> u64 {
    if most == 1 {
        return number & !window.continuation;
    }
    let (mut starts, mut groups) = (0, run_starts(number));
    while groups != 0 {
        starts |= groups;
        groups = (0..most).fold(groups, |digits, _| window.next_chars(digits) & number);
    }
    starts
}
