//! The GPT patterns, 64 bytes at a time.
//!
//! A window always begins where a piece begins, so nothing carries over from the one before. Starts
//! that could depend on text beyond the window are not trusted, and the next window begins at the
//! last trusted one. If there is none, [`piece::end`] finds one piece the slow way.

use super::classes::{NUMBER, Window, digit_groups, extend, run_starts, unless_run_meets};
use super::style::{Family, LOWER, SPACE, SPECIAL, Style, TRAILER, UPPER, WHITE};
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
            // The same code, from which the compiler drops all that deals with continuation bytes.
            _ if window.continuation == 0 => Masks::new(window.as_ascii(), style, rest).starts(),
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
        // An earlier step may have made a piece of each digit.
        let (number, digits) = if self.style.digits_apart { (0, self.digits()) } else { (self.number, 0) };
        // ` ?\p{L}+`, ` ?\p{N}+` and ` ?[^\s\p{L}\p{N}]+` start with their run, unless a space leads them.
        let words =
            (run_starts(self.lower) | run_starts(number) | run_starts(self.other)) & !self.after_space;
        // `\s+(?!\S)` and `\s+`.
        let spaces = run_starts(self.white);
        // The look-ahead leaves the last white space, to lead the next word or to match `\s+` alone.
        let last_spaces = self.window.last_before(self.white, self.lower | number | self.other);
        words | digits | spaces | last_spaces
    }

    #[inline(always)]
    fn llama(&self) -> u64 {
        let letter = self.upper | self.lower;
        let trailer = self.window.leads(TRAILER);
        // What the `[\r\n]*` after punctuation takes, and no other branch can start in.
        let trailing = extend(self.other << 1 & trailer & self.white, trailer);
        let (other, white) = (self.other & !trailing, self.white & !trailing);
        let (newline, blank) = (white & trailer, white & !trailer);

        // ` ?[^\s\p{L}\p{N}]+`, or the one character that leads a word, unless a space leads it.
        let punctuation = run_starts(other) & !self.after_space;
        // `[^\r\n\p{L}\p{N}]?\p{L}+`, where nothing leads the letters.
        let words = run_starts(letter) & !(blank << 1) & !self.window.next_chars(punctuation);
        // `\s*[\r\n]+` ends at the last newline of its run, and `\s+` starts there.
        let after_last_newline = unless_run_meets(newline << 1 & blank, blank, newline);
        // `\s+(?!\S)` leaves its last character, to lead what follows or to match `\s+` alone.
        let last_spaces = self.window.last_before(blank, letter | self.number | other);
        punctuation | words | run_starts(white) | after_last_newline | last_spaces | self.digits()
    }

    /// `\p{N}` or `\p{N}{1,3}`.
    #[inline(always)]
    fn digits(&self) -> u64 {
        digit_groups(&self.window, self.number, self.style.max_digits)
    }

    /// `'s|'t|'re|'ve|'m|'ll|'d` comes first, so a contraction at the start of a piece is a piece.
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
        // `[upper]*[lower]+` ends where a capital follows a small letter.
        starts |= capital & extend(small, self.lower) << 1;
        // It also backs up to its last caseless letter if no small one follows, and `[upper]+` takes the rest.
        starts |= unless_run_meets(caseless << 1 & capital, capital, letter);

        let special = self.window.leads(SPECIAL);
        // A mark is both a letter and punctuation, so which branch takes it is left to the slow way.
        let mark_after_punctuation = special & letter & self.other << 1;
        trusted = trusted.min(mark_after_punctuation.trailing_zeros() as usize);
        // The `(?i:'s|'t|'re|'ve|'m|'ll|'d)?` that ends both branches for words.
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
