//! DeepSeek's three splits in one pass. Digits and CJK are cut out first, so the last pattern sees the text
//! end at the edges of their runs.

use super::chars::{Chars, has};
use super::classes::{
    CONTINUATION, Classes, NUMBER, Window, digit_groups, extend, run_starts, unless_run_meets,
};
use crate::runtime::simd::{Simd, low_bits};
use crate::text::unicode::CharSet;

pub(super) const PATTERNS: [&str; 3] = [
    r"\p{N}{1,3}",
    "[一-龥぀-ゟ゠-ヿ]+",
    concat!(
        r##"[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"##,
        r"| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
];

// A character that is no letter, symbol, number or white space is a stray, which only a word can take.
const LETTER: u8 = 1;
const SYMBOL: u8 = 2;
const WHITE: u8 = 8;
const CJK: u8 = 16;
const NEWLINE: u8 = 32;
/// An ASCII letter or symbol, or the space.
const ASCII: u8 = 64;

pub(super) fn classes() -> Classes {
    let sets =
        [(r"[\p{L}\p{M}]", LETTER), (r"[\p{P}\p{S}]", SYMBOL), (r"\p{N}", NUMBER), ("[一-龥぀-ゟ゠-ヿ]", CJK)];
    let sets = sets.map(|(set, flag)| (CharSet::new(set), flag));
    Classes::new(move |c| match c {
        ' ' => WHITE | ASCII,
        '\r' | '\n' => WHITE | NEWLINE,
        _ if c.is_whitespace() => WHITE,
        _ if c.is_ascii_alphabetic() => LETTER | ASCII,
        _ if c.is_ascii_punctuation() => SYMBOL | ASCII,
        _ => sets.iter().filter(|(set, _)| set.contains(c)).map(|(_, flag)| flag).sum(),
    })
}

/// Where pieces start, and the run of white space at the window's end, whose cuts depend on what follows.
#[inline(always)]
pub(super) fn starts<S: Simd>(window: &Window<S>, len: usize) -> (u64, u64) {
    let (letter, symbol, number) = (window.all(LETTER), window.all(SYMBOL), window.all(NUMBER));
    let (all_white, cjk) = (window.all(WHITE), window.all(CJK));
    let (ascii, any_newline) = (window.leads(ASCII), window.leads(NEWLINE));
    let stray = low_bits(len) & !(letter | symbol | number | all_white);
    // The second pattern: runs of CJK are cut out.
    let edges = cjk ^ cjk << 1;

    // Less what the `[\r\n]*` after symbols takes.
    let white = all_white & !extend((symbol & !cjk) << 1 & any_newline, any_newline);
    let (newline, blank) = (white & any_newline, white & !any_newline);
    // `\s*[\r\n]+`, `\s+(?!\S)` and `\s+`, as in the Llama pattern.
    let spaces = run_starts(white)
        | unless_run_meets(newline << 1 & blank, blank, newline)
        | window.last_before(blank, (letter | symbol | stray) & !cjk);

    // ` ?[\p{P}\p{S}]+`, unless a space leads it.
    let symbols = (run_starts(symbol) & !((white & ascii) << 1)) | (symbol & edges);
    // The letters of `[ASCII symbol][A-Za-z]+`, after which another piece starts.
    let led = extend((symbols & ascii) << 1 & letter & ascii, letter & ascii);
    // `[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+`, where nothing leads the letters.
    let words = (run_starts(letter) & !((blank | stray) << 1) & !led) | (led << 1 & !led);
    // Text that no branch matches, whose last character may lead a word.
    let strays = run_starts(stray) | window.last_before(stray, letter & !edges);
    // The digits are the first pattern, `\p{N}{1,3}`.
    (edges | spaces | symbols | words | strays | digit_groups(window, number, 3), all_white)
}

/// The end of the piece that the text starts with, alternative by alternative.
pub(super) fn piece_end(classes: &[u8]) -> usize {
    let (chars, first) = (Chars(classes), classes[0]);
    let is = |flag: u8| move |class: u8| class & (flag | CJK) == flag | (first & CJK);
    let may_lead = first & (LETTER | SYMBOL | NEWLINE) == 0;
    let found = (chars.digits(0, 3))
        .or_else(|| chars.some(1, |class| class == LETTER | ASCII).filter(|_| first == SYMBOL | ASCII))
        .or_else(|| chars.some(if may_lead { chars.next(0) } else { 0 }, is(LETTER)))
        .or_else(|| {
            chars.some(usize::from(first == WHITE | ASCII), is(SYMBOL)).map(|end| chars.any(end, is(NEWLINE)))
        });
    found.unwrap_or_else(|| {
        let is_white = first & WHITE != 0;
        let end = if is_white { chars.any(0, has(WHITE)) } else { chars.any(0, |class| class == first) };
        if let Some(newline) = classes[..end].iter().rposition(|&class| class & NEWLINE != 0) {
            return newline + 1;
        }
        let gives_up_last = classes
            .get(end)
            .is_some_and(|&next| if is_white { next & (NUMBER | CJK) == 0 } else { is(LETTER)(next) });
        let last = classes[..end].iter().rposition(|&class| class != CONTINUATION).unwrap_or(0);
        if gives_up_last && last > 0 { last } else { end }
    })
}
