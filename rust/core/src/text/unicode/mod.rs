//! Character properties, each from the Unicode version that the reference uses for it.

pub(crate) mod byte_alphabet;
mod char_set;
pub(crate) mod scripts;

pub(crate) use char_set::CharSet;
use unicode_categories::UnicodeCategories;

pub(crate) fn is_punctuation(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_punctuation() } else { c.is_punctuation() }
}

/// What `\w` matches in the `regex` crate.
pub(crate) fn is_word(c: char) -> bool {
    regex_syntax::is_word_character(c)
}

/// The code point that starts at `at`, and its length. `bytes` is valid UTF-8, and not ASCII there.
#[inline(always)]
pub(crate) fn multibyte_at(bytes: &[u8], at: usize) -> (u32, usize) {
    let lead = u32::from(bytes[at]);
    let tail = |index: usize| u32::from(bytes[at + index] & 0x3F);
    match lead {
        ..0xE0 => ((lead & 0x1F) << 6 | tail(1), 2),
        0xE0..0xF0 => ((lead & 0x0F) << 12 | tail(1) << 6 | tail(2), 3),
        _ => ((lead & 0x07) << 18 | tail(1) << 12 | tail(2) << 6 | tail(3), 4),
    }
}

#[inline(always)]
pub(crate) fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}
