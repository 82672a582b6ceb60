//! SentencePiece's normalizer: its character map by longest key, and its handling of spaces.

use std::ops::Range;

use aho_corasick::{AhoCorasick, Anchored, Input, MatchKind, StartKind};

use super::chain::Normalize;
use super::precompiled::Precompiled;
use crate::error::{Error, Result};
use crate::plan::{DummySpace, PieceNormalizer};
use crate::runtime::interrupt;
use crate::text::align::Rewrite;

pub(crate) struct SentencePiece {
    map: Precompiled,
    symbols: AhoCorasick,
    starts_symbol: [bool; 256],
    dummy_space: DummySpace,
    remove_extra_spaces: bool,
    /// What goes from the end along with extra spaces.
    trailing: &'static [char],
}

impl SentencePiece {
    pub fn new(plan: &PieceNormalizer) -> Result<Self> {
        let map = Precompiled::from_base64(&plan.charsmap)?;
        let symbols = || plan.symbols.iter().filter(|symbol| !symbol.is_empty());
        let mut starts_symbol = [false; 256];
        symbols().for_each(|symbol| starts_symbol[usize::from(symbol.as_bytes()[0])] = true);
        let mut builder = AhoCorasick::builder();
        let symbols =
            builder.match_kind(MatchKind::LeftmostLongest).start_kind(StartKind::Anchored).build(symbols());
        Ok(Self {
            map,
            symbols: symbols.map_err(|error| Error::Config(format!("user-defined symbols: {error}")))?,
            starts_symbol,
            dummy_space: plan.dummy_space,
            remove_extra_spaces: plan.remove_extra_spaces,
            trailing: if plan.escape_spaces { &[' ', '▁'] } else { &[' '] },
        })
    }

    /// The next unit of `text` from `at`, and what it becomes if the map replaces it.
    #[inline]
    fn unit(&self, text: &str, at: usize) -> (Range<usize>, Option<&str>) {
        let rest = &text[at..];
        if self.starts_symbol[usize::from(rest.as_bytes()[0])]
            && let Some(found) = self.symbols.find(Input::new(rest).anchored(Anchored::Yes))
        {
            return (at..at + found.end(), None);
        }
        match self.map.longest(rest) {
            Some((len, new)) => (at..at + len, Some(new)),
            None => (at..at + rest.ceil_char_boundary(1), None),
        }
    }

    pub fn may_start_symbol(&self, byte: u8) -> bool {
        self.starts_symbol[usize::from(byte)]
    }

    /// Whether a key of the map is a prefix of `bytes`, or starts with them.
    pub fn has_key_along(&self, bytes: &[u8]) -> bool {
        self.map.has_key_along(bytes)
    }

    /// From a position, and whether a space there would go, `skip` may tell how far the text stays as it is.
    #[inline]
    pub fn write(
        &self,
        text: &str,
        is_spaced: bool,
        out: &mut Rewrite,
        skip: impl Fn(usize, bool) -> usize,
    ) -> Result<bool> {
        // A template's space is the dummy one, unless it is to be removed.
        let has_dummy = is_spaced && self.dummy_space == DummySpace::Before && !self.remove_extra_spaces;
        let dummy_space = if has_dummy { DummySpace::None } else { self.dummy_space };
        let mut at = 0;
        let first = loop {
            if at == text.len() {
                return Ok(true);
            }
            let (unit, new) = self.unit(text, at);
            if !self.remove_extra_spaces || new.unwrap_or(&text[unit.clone()]) != " " {
                break at..text.ceil_char_boundary(at + 1);
            }
            at = unit.end;
        };
        out.reserve(text.len() + 1)?;
        if dummy_space == DummySpace::Before {
            out.put(" ", first);
        }
        let (mut copied, mut drops_spaces) = (at, self.remove_extra_spaces);
        while at < text.len() {
            let end = skip(at, drops_spaces);
            if end > at {
                (at, drops_spaces) = (end, self.remove_extra_spaces && text.as_bytes()[end - 1] == b' ');
                if at == text.len() {
                    break;
                }
            }
            let (unit, new) = self.unit(text, at);
            let whole = new.unwrap_or(&text[unit.clone()]);
            let kept = if drops_spaces { whole.trim_start_matches(' ') } else { whole };
            if new.is_some() || kept.len() < whole.len() {
                interrupt::tick(unit.end - copied)?;
                out.copy(text, copied..at);
                out.put(kept, unit.clone());
                copied = unit.end;
            }
            if !kept.is_empty() {
                drops_spaces = self.remove_extra_spaces && kept.ends_with(' ');
            }
            at = unit.end;
        }
        out.copy(text, copied..at);
        if self.remove_extra_spaces {
            out.truncate(out.text()?.trim_end_matches(self.trailing).len());
        }
        if dummy_space == DummySpace::After {
            out.put(" ", text.floor_char_boundary(at - 1)..at);
        }
        Ok(true)
    }
}

impl Normalize for SentencePiece {
    fn apply(&self, text: &str, out: &mut Rewrite) -> Result<bool> {
        self.write(text, false, out, |at, _| at)
    }

    fn apply_spaced(&self, text: &str, out: &mut Rewrite) -> Result<bool> {
        self.write(text, true, out, |at, _| at)
    }

    /// No text is ever cut under this normalizer.
    fn past_the_start(&self) -> Option<&dyn Normalize> {
        Some(self)
    }
}
