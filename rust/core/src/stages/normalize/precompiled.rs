//! SentencePiece's character map: a double-array trie, followed by the strings that it points into.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use unicode_segmentation::UnicodeSegmentation;

use super::chain::{Normalize, transform};
use crate::error::{Error, Result};
use crate::runtime::{interrupt, memory};
use crate::text::align::{Rewrite, char_ranges};

/// From this length on, a grapheme is looked up one character at a time.
const WHOLE_GRAPHEME_BYTES: usize = 6;
/// A damaged trie can have circles.
const LONGEST_KEY: usize = 256;

#[derive(Default)]
pub(super) struct Precompiled {
    units: Vec<u32>,
    /// Each ends at a NUL.
    replacements: String,
}

impl Precompiled {
    pub fn from_base64(encoded: &str) -> Result<Self> {
        let fault = |cause: &str| Error::Config(format!("normalizer.precompiled_charsmap {cause}"));
        let padding_optional =
            GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
        let bytes = GeneralPurpose::new(&base64::alphabet::STANDARD, padding_optional).decode(encoded);
        let bytes = bytes.map_err(|error| fault(&format!("is not base64: {error}")))?;
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        let (size, rest) = bytes.split_first_chunk().ok_or_else(|| fault("is cut off"))?;
        let trie_bytes = u32::from_le_bytes(*size) as usize / 4 * 4;
        let (trie, strings) = rest.split_at_checked(trie_bytes).ok_or_else(|| fault("is cut off"))?;
        Ok(Self {
            units: trie.as_chunks().0.iter().map(|unit| u32::from_le_bytes(*unit)).collect(),
            replacements: String::from_utf8(strings.to_vec())
                .map_err(|_| fault("holds text that is not UTF-8"))?,
        })
    }

    /// For each byte of `text` that a key goes on with: where the replacement is, if a key ends there.
    /// A broken link counts as none.
    #[inline]
    fn walk<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Option<usize>> + 'a {
        let children = |unit: u32| ((unit >> 10) << if unit & 0x200 == 0 { 0 } else { 8 }) as usize;
        let mut base = self.units.first().map_or(0, |&root| children(root));
        text.iter().map_while(move |&byte| {
            let at = base ^ usize::from(byte);
            let unit =
                *self.units.get(at).filter(|&&unit| byte != 0 && unit & 0x8000_00FF == u32::from(byte))?;
            base = at ^ children(unit);
            Some(if unit & 0x100 == 0 { None } else { Some((self.units.get(base)? & 0x7FFF_FFFF) as usize) })
        })
    }

    fn replacement_at(&self, start: usize) -> Option<&str> {
        self.replacements.get(start..)?.split('\0').next()
    }

    /// The replacement for the shortest prefix of `key` that has one.
    fn replacement(&self, key: &str) -> Option<&str> {
        self.replacement_at(self.walk(key.as_bytes()).flatten().next()?)
    }

    /// The length of the longest key that `text` starts with, and its replacement.
    #[inline]
    pub fn longest(&self, text: &str) -> Option<(usize, &str)> {
        let keys = self
            .walk(text.as_bytes())
            .take(LONGEST_KEY)
            .zip(1..)
            .filter_map(|(start, len)| Some((len, start?)));
        let (len, start) = keys.filter(|&(len, _)| text.is_char_boundary(len)).last()?;
        Some((len, self.replacement_at(start)?))
    }

    /// Whether a key is a prefix of `bytes`, or starts with them.
    pub fn has_key_along(&self, bytes: &[u8]) -> bool {
        self.walk(bytes).zip(1..).any(|(start, len)| start.is_some() || len == bytes.len())
    }
}

impl Normalize for Precompiled {
    fn apply(&self, text: &str, out: &mut Rewrite) -> Result<bool> {
        let mut edits = Vec::new();
        edits.try_reserve(text.len())?;
        for grapheme in text.graphemes(true) {
            interrupt::tick(grapheme.len())?;
            if grapheme.len() < WHOLE_GRAPHEME_BYTES
                && let Some(new) = self.replacement(grapheme)
            {
                record(&mut edits, grapheme.chars().count(), new)?;
                continue;
            }
            for (range, c) in char_ranges(grapheme) {
                match self.replacement(&grapheme[range]) {
                    Some(new) => record(&mut edits, 1, new)?,
                    None => memory::push(&mut edits, (c, 0))?,
                }
            }
        }
        transform(text, edits.into_iter(), out);
        Ok(true)
    }

    fn past_the_start(&self) -> Option<&dyn Normalize> {
        Some(self)
    }
}

/// Deletions are charged to the last edit. At the start there is none, so all later offsets shift.
fn record(edits: &mut Vec<(char, isize)>, old_chars: usize, new: &str) -> Result<()> {
    edits.try_reserve(new.len())?;
    let before = edits.len();
    edits.extend(new.chars().enumerate().map(|(index, c)| (c, isize::from(index >= old_chars))));
    let deleted = old_chars.saturating_sub(edits.len() - before);
    if let Some((_, change)) = edits.last_mut() {
        *change -= deleted as isize;
    }
    Ok(())
}
