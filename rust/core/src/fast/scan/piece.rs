//! The GPT patterns one piece at a time, alternative by alternative.

use super::chars::{Chars, has};
use super::classes::{CONTINUATION, NUMBER};
use super::deepseek;
use super::style::{Family, LETTER, LOWER, SPACE, SPECIAL, Style, TRAILER, UPPER, WHITE};

const NEWLINE: u8 = WHITE | TRAILER;

/// The end of the piece that `text` starts with.
pub(super) fn end(style: &Style, text: &[u8], classes: &[u8]) -> usize {
    let chars = Chars(classes);
    let after_space = usize::from(classes[0] & SPACE != 0);
    let found = match style.family {
        Family::DeepSeek => return deepseek::piece_end(classes),
        Family::Gpt2 => style
            .contraction(text)
            .or_else(|| chars.some(after_space, has(LETTER)))
            .or_else(|| chars.digits(if style.digits_apart { 0 } else { after_space }, style.max_digits))
            .or_else(|| chars.some(after_space, is_punctuation)),
        Family::Llama | Family::Cased => word(style, text, chars)
            .or_else(|| chars.digits(0, style.max_digits))
            .or_else(|| chars.some(after_space, is_punctuation).map(|end| chars.any(end, has(TRAILER))))
            .or_else(|| {
                classes[..chars.any(0, has(WHITE))]
                    .iter()
                    .rposition(|&class| class == NEWLINE)
                    .map(|at| at + 1)
            }),
    };
    found.unwrap_or_else(|| {
        let end = chars.any(0, has(WHITE));
        let ends_text = classes.get(end).is_none_or(|&class| style.digits_apart && class == NUMBER);
        let last = classes[..end].iter().rposition(|&class| class != CONTINUATION).unwrap_or(0);
        if ends_text || last == 0 { end } else { last }
    })
}

fn word(style: &Style, text: &[u8], chars: Chars) -> Option<usize> {
    let first = chars.0[0];
    let may_lead = first != NEWLINE && (first & WHITE != 0 || is_punctuation(first));
    let starts = may_lead.then(|| chars.next(0)).into_iter().chain([0]);
    if style.family == Family::Llama {
        return style.contraction(text).or_else(|| starts.clone().find_map(|at| chars.some(at, has(LETTER))));
    }
    let ending_lower = |at: usize| {
        let capitals = chars.any(at, has(UPPER));
        let last_caseless = || chars.0[at..capitals].iter().rposition(|&class| class & LOWER != 0);
        chars.some(capitals, has(LOWER)).or_else(|| last_caseless().map(|last| chars.next(at + last)))
    };
    let end = starts
        .clone()
        .find_map(ending_lower)
        .or_else(|| starts.clone().find_map(|at| chars.some(at, has(UPPER))))?;
    Some(end + style.contraction(&text[end..]).unwrap_or(0))
}

fn is_punctuation(class: u8) -> bool {
    class & (LETTER | NUMBER | WHITE) == 0 || class & SPECIAL != 0
}
