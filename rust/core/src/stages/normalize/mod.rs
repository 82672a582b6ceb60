//! Normalizers. Each records the reference's own operations and not a true diff, since offsets follow them.

mod chain;
mod precompiled;
mod sentence_piece;

pub(crate) use chain::{Chain, Normalize};
pub(crate) use sentence_piece::SentencePiece;

use std::ops::Range;

use unicode_categories::UnicodeCategories;
use unicode_normalization_alignments::{UnicodeNormalization, char::is_combining_mark};

use crate::error::Result;
use crate::plan::Normalizer;
use crate::stages::pattern::{Compile, Matcher};
use crate::text::align::{Rewrite, char_ranges};
use crate::text::unicode::byte_alphabet;
use chain::transform;

pub(crate) fn compile(normalizer: &Normalizer, compile: Compile) -> Result<Box<dyn Normalize>> {
    let simple = |function| Box::new(Simple(function));
    Ok(match normalizer {
        Normalizer::Nfc => simple(|text, out| transform(text, text.nfc(), out)),
        Normalizer::Nfd => simple(|text, out| transform(text, text.nfd(), out)),
        Normalizer::Nfkc => simple(|text, out| transform(text, text.nfkc(), out)),
        Normalizer::Nfkd => simple(|text, out| transform(text, text.nfkd(), out)),
        Normalizer::Lowercase => simple(|text, out| expand(text, out, char::to_lowercase)),
        Normalizer::StripAccents => {
            simple(|text, out| expand(text, out, |c| (!is_combining_mark(c)).then_some(c)))
        }
        Normalizer::BertStripMarks => {
            simple(|text, out| expand(text, out, |c| (!c.is_mark_nonspacing()).then_some(c)))
        }
        Normalizer::Nmt => simple(|text, out| expand(text, out, nmt)),
        Normalizer::BertClean => simple(|text, out| expand(text, out, bert_clean)),
        Normalizer::BertPadChinese => simple(|text, out| expand(text, out, pad_chinese)),
        Normalizer::Bytes => simple(spell_bytes),
        Normalizer::Precompiled { charsmap } => Box::new(precompiled::Precompiled::from_base64(charsmap)?),
        Normalizer::SentencePiece(plan) => Box::new(SentencePiece::new(plan)?),
        &Normalizer::Strip { left, right } => Box::new(Strip { left, right }),
        Normalizer::Prepend { text } => Box::new(Prepend(text.clone())),
        Normalizer::Replace { pattern, content } => {
            Box::new(Replace { pattern: compile(pattern)?, content: content.clone() })
        }
    })
}

/// A normalizer with no settings.
struct Simple(fn(&str, &mut Rewrite));

impl Normalize for Simple {
    fn apply(&self, text: &str, out: &mut Rewrite) -> Result<bool> {
        out.reserve(text.len())?;
        self.0(text, out);
        Ok(true)
    }

    fn past_the_start(&self) -> Option<&dyn Normalize> {
        Some(self)
    }
}

/// Replaces each character by any number that point at it.
fn expand<I: IntoIterator<Item = char>>(text: &str, out: &mut Rewrite, replace: impl Fn(char) -> I) {
    for (from, c) in char_ranges(text) {
        replace(c).into_iter().for_each(|c| out.put_char(c, from.clone()));
    }
}

pub(crate) fn spell_bytes(text: &str, out: &mut Rewrite) {
    for (at, byte) in text.bytes().enumerate() {
        out.put_char(byte_alphabet::char_of(byte), at..at + 1);
    }
}

fn nmt(c: char) -> Option<char> {
    match u32::from(c) {
        0x01..=0x08 | 0x0B | 0x0E..=0x1F | 0x7F | 0x8F | 0x9F => None,
        0x09 | 0x0A | 0x0C | 0x0D | 0x1680 | 0x200B..=0x200F | 0x2028 | 0x2029 | 0x2581 | 0xFEFF | 0xFFFD => {
            Some(' ')
        }
        _ => Some(c),
    }
}

fn bert_clean(c: char) -> Option<char> {
    match c {
        '\t' | '\n' | '\r' => Some(' '),
        _ if c == char::REPLACEMENT_CHARACTER || c.is_other() => None,
        _ if c.is_whitespace() => Some(' '),
        _ => Some(c),
    }
}

fn pad_chinese(c: char) -> impl Iterator<Item = char> {
    let is_chinese = matches!(
        u32::from(c),
        0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x2A6DF | 0x2A700..=0x2B81F | 0x2B920..=0x2CEAF | 0x2F800..=0x2FA1F
    );
    let pad = is_chinese.then_some(' ');
    pad.into_iter().chain([c]).chain(pad)
}

struct Strip {
    left: bool,
    right: bool,
}

impl Normalize for Strip {
    fn apply(&self, text: &str, out: &mut Rewrite) -> Result<bool> {
        let start = if self.left { text.len() - text.trim_start().len() } else { 0 };
        let end = if self.right { text.trim_end().len() } else { text.len() };
        let changed = start > 0 || end < text.len();
        if changed {
            out.copy(text, start..end);
        }
        Ok(changed)
    }

    fn past_the_start(&self) -> Option<&dyn Normalize> {
        self.right.then_some(&Strip { left: false, right: true })
    }
}

struct Prepend(String);

impl Normalize for Prepend {
    fn apply(&self, text: &str, out: &mut Rewrite) -> Result<bool> {
        out.reserve(self.0.len() + text.len())?;
        prepend(&self.0, text, out);
        Ok(true)
    }

    fn past_the_start(&self) -> Option<&dyn Normalize> {
        None
    }
}

/// The prefix points at the first character. An empty text stays empty.
pub(crate) fn prepend(prefix: &str, text: &str, out: &mut Rewrite) {
    if let Some((first, _)) = char_ranges(text).next() {
        // An empty prefix makes the reference insert the first character anew, pointing before itself.
        let kept = if prefix.is_empty() { first.end } else { 0 };
        out.put(prefix, first);
        out.put(&text[..kept], Rewrite::NOTHING);
        out.copy(text, kept..text.len());
    }
}

struct Replace {
    pattern: Box<dyn Matcher>,
    content: String,
}

impl Normalize for Replace {
    fn apply(&self, text: &str, out: &mut Rewrite) -> Result<bool> {
        let mut copied = None;
        let mut room = Ok(());
        self.pattern.find_all(text, &mut |start, end| {
            let kept = copied.unwrap_or(0)..start;
            if room.is_ok() {
                room = out.reserve(kept.len() + self.content.len());
            }
            if room.is_ok() {
                out.copy(text, kept);
                out.put(&self.content, char_before(text, end));
                copied = Some(end);
            }
        })?;
        room?;
        Ok(copied.map(|from| out.copy(text, from..text.len())).is_some())
    }

    fn past_the_start(&self) -> Option<&dyn Normalize> {
        Some(self)
    }
}

fn char_before(text: &str, end: usize) -> Range<usize> {
    text[..end].char_indices().next_back().map_or(Rewrite::NOTHING, |(start, _)| start..end)
}
