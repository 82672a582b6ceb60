//! Places inside a word that no token can cross.
//!
//! If no token that the model can make holds two characters side by side, then nothing ever joins them,
//! and the word encodes as its two halves do. The halves are short, so they repeat and can be cached.
//! Unigram adds a proviso about rounding, which it checks for each fragment.

use hashbrown::HashSet;

use super::filter::Filter;
use super::symbols::{Alphabet, Symbols};
use crate::fast::scan::Joins;
use crate::model::Model;
use crate::model::bpe::Bpe;
use crate::model::vocab::Vocab;
use crate::plan::{Behavior, Pattern, Step};
use crate::text::span::Pieces;
use crate::text::unicode::{byte_alphabet, is_continuation, multibyte_at};

const SAMPLE: usize = 24;

pub(super) struct Junctions {
    /// Pairs of whole characters. A false hit only costs a cut.
    char_pairs: Filter,
    /// Pairs of bytes, for tokens that hold only part of one of the characters.
    byte_pairs: Box<[bool; 1 << 16]>,
    /// Pairs of characters of three bytes each, by those bytes.
    wide_pairs: Filter,
    space: char,
    /// For a byte-level model, whose missing bytes would vanish.
    bytes: Option<Symbols>,
    /// For a model that fuses unknown characters, between which there is then no cut.
    known: Option<Symbols>,
    /// The same facts by groups of characters, for the scanner.
    pub groups: Joins,
}

impl Junctions {
    fn everywhere(space: char, bytes: Option<Symbols>) -> Self {
        Self {
            char_pairs: Filter::new(),
            byte_pairs: bytemuck::zeroed_box(),
            wide_pairs: Filter::new(),
            space,
            bytes,
            known: None,
            groups: Joins::none(space),
        }
    }

    /// `tail` is the steps that a word has yet to go through.
    pub fn for_unigram(model: &Model, tail: &[Step]) -> Result<Self, &'static str> {
        if model.can_fail() {
            return Err("unknown text is an error");
        }
        let space = metaspace_marker(tail).ok_or("further steps follow the split")?;
        let mut junctions = Self::everywhere(space, None);
        for (token, _) in model.vocab.iter() {
            let mut chars = token.chars().map(u32::from);
            let first = chars.next().unwrap_or(0);
            chars.fold(first, |left, right| {
                junctions.char_pairs.insert(char_pair(left, right));
                right
            });
        }
        Ok(junctions.shrunk())
    }

    /// Gives the reason if this model's words cannot be cut. Merges from the rank `late` on do not count.
    pub fn for_bpe(
        bpe: &Bpe,
        vocab: &Vocab,
        symbols: Symbols,
        late: Option<u32>,
    ) -> Result<Self, &'static str> {
        let alphabet = symbols.alphabet;
        let space = if let Alphabet::Chars { space } = alphabet { space } else { ' ' };
        let mut junctions = Self::everywhere(space, (alphabet == Alphabet::Bytes).then(|| symbols.clone()));
        if !vocab.has_distinct_ids() {
            return Err("two tokens share an id");
        }
        if junctions.bytes.is_none() && unknowns_fuse(bpe)? {
            junctions.keep_unknowns_together(symbols);
        }
        let early = bpe.merges.ranks().take_while(|&rank| late.is_none_or(|late| rank < late)).count();
        let takes_all = bpe.options.ignore_merges && late.is_none();
        let made = bpe.merges.results()[..if takes_all { 0 } else { early }]
            .iter()
            .filter_map(|&id| vocab.token(id));
        let mut bytes = Vec::new();
        for token in
            made.chain(vocab.iter().map(|(token, _)| token).take(if takes_all { usize::MAX } else { 0 }))
        {
            bytes.clear();
            match alphabet {
                Alphabet::Bytes if byte_alphabet::append_bytes(token, &mut bytes) => {
                    junctions.add_bytes(&bytes)
                }
                Alphabet::Bytes => {}
                Alphabet::Chars { .. } => junctions.add_chars(token),
            }
        }
        Ok(junctions.shrunk())
    }

    fn shrunk(mut self) -> Self {
        self.char_pairs.shrink();
        self.wide_pairs.shrink();
        self
    }

    fn keep_unknowns_together(&mut self, symbols: Symbols) {
        self.groups.join_unless_one_is(|c| symbols.has_char(c.into()));
        self.known = Some(symbols);
    }

    fn join(&mut self, left: u32, right: u32) {
        self.char_pairs.insert(char_pair(left, right));
        if [left, right].iter().all(|code| (0x800..0x10000).contains(code)) {
            let bytes =
                |code: u32| u64::from(0x8080E0 | code >> 12 | (code >> 6 & 0x3F) << 8 | (code & 0x3F) << 16);
            self.wide_pairs.insert(bytes(left) | bytes(right) << 24);
        }
    }

    /// Whether [`Self::joins_wide`] is all that there is to ask.
    pub fn knows_wide_pairs(&self) -> bool {
        self.known.is_none() && self.bytes.as_ref().is_none_or(|symbols| symbols.has_every_byte)
    }

    /// `bytes` begin with two characters of three bytes each.
    #[inline(always)]
    pub fn joins_wide(&self, bytes: &[u8; 8]) -> bool {
        self.wide_pairs.may_contain(u64::from_le_bytes(*bytes) % (1 << 48))
            | self.byte_pairs[byte_pair(bytes, 3)]
    }

    fn add_chars(&mut self, token: &str) {
        for (left, right) in token.chars().zip(token.chars().skip(1)) {
            self.join(left.into(), right.into());
            self.groups.join(left, right);
        }
    }

    fn add_bytes(&mut self, token: &[u8]) {
        let mut left = None;
        for at in (0..token.len()).filter(|&at| !is_continuation(token[at])) {
            let len = token[at].leading_ones() as usize;
            let right = match len {
                0 => Some(u32::from(token[at])),
                _ => (at + len <= token.len()).then(|| multibyte_at(token, at).0),
            };
            match left.zip(right) {
                Some((left, right)) => self.join(left, right),
                None if at > 0 => self.byte_pairs[byte_pair(token, at)] = true,
                None => {}
            }
            left = right;
        }
    }

    /// Appends the fragments of `word`, which stands at `start`, unless there is only one.
    #[inline]
    pub fn cut(&self, word: &str, start: u32, fragments: &mut Pieces) -> bool {
        if self.bytes.as_ref().is_some_and(|symbols| !symbols.are_bytes_of(word)) {
            return false;
        }
        let (start, before) = (start as usize, fragments.bounds().len());
        // A sequence has no such place, which its start shows.
        let is_joined = |pair: &[u8]| {
            pair.is_ascii() && self.char_pairs.may_contain(char_pair(pair[0].into(), pair[1].into()))
        };
        if word.len() > 2 * SAMPLE && word.as_bytes()[..SAMPLE].windows(2).all(is_joined) {
            return false;
        }
        fragments.starts.push(start);
        let mut codes =
            word.char_indices().map(|(at, c)| (at, u32::from(if c == ' ' { self.space } else { c })));
        let mut left = codes.next().map_or(0, |(_, code)| code);
        for (at, right) in codes {
            let joined = self.char_pairs.may_contain(char_pair(left, right))
                | self.byte_pairs[byte_pair(word.as_bytes(), at)]
                | self.known.as_ref().is_some_and(|known| !known.has_char(right) && !known.has_char(left));
            fragments.starts.push_if(start + at, !joined);
            fragments.ends.push_if(start + at, !joined);
            left = right;
        }
        fragments.ends.push(start + word.len());
        let is_cut = fragments.bounds().len() > before + 1;
        if !is_cut {
            fragments.truncate(before);
        }
        is_cut
    }

    /// Like [`Self::cut`], for a word that Metaspace has yet to see. That changes only how the word starts, so
    /// the first fragment goes to `heads`. A word that it would split is left whole.
    #[inline]
    pub fn cut_off_head(&self, word: &str, start: u32, heads: &mut Pieces, fragments: &mut Pieces) -> bool {
        let (start, before) = (start as usize, fragments.bounds().len());
        let mut chars = word.char_indices();
        let mut left = chars.next().map_or(' ', |(_, c)| if c == ' ' { self.space } else { c });
        let mut has_space = false;
        for (at, right) in chars {
            let joined = self.char_pairs.may_contain(char_pair(left.into(), right.into()));
            fragments.starts.push_if(start + at, !joined);
            has_space |= (right == ' ') | (right == self.space);
            left = right;
        }
        let starts = &fragments.starts.as_slice()[before..];
        let Some((&head_end, later)) = starts.split_first().filter(|_| !has_space) else {
            fragments.truncate(before);
            return false;
        };
        heads.push(start, head_end as usize);
        later.iter().for_each(|&end| fragments.ends.push(end as usize));
        fragments.ends.push(start + word.len());
        true
    }
}

/// What stands for a space, if `steps` are no more than those of one Metaspace.
fn metaspace_marker(steps: &[Step]) -> Option<char> {
    match steps {
        [] => Some(' '),
        [Step::Prefix { unless, .. }, rest @ ..] => metaspace_marker(rest).filter(|marker| marker == unless),
        [Step::SwapSpaces { to }] => Some(*to),
        [
            Step::SwapSpaces { to },
            Step::Split { pattern: Pattern::Literal(at), behavior: Behavior::MergedWithNext, invert: false },
        ] if at.chars().eq([*to]) => Some(*to),
        _ => None,
    }
}

/// A character outside the vocabulary must become tokens that neither vanish nor merge.
fn unknowns_fuse(bpe: &Bpe) -> Result<bool, &'static str> {
    let (stand_ins, fuse): (HashSet<u32>, _) = match (&bpe.byte_ids, &bpe.unk) {
        (Some(ids), _) if !ids.contains(&None) => (ids.iter().flatten().copied().collect(), false),
        (None, Some(unk)) => (unk.id.into_iter().collect(), bpe.options.fuse_unk),
        _ => return Err("unknown characters can vanish or change places"),
    };
    if bpe.merges.pairs().flatten().any(|id| stand_ins.contains(&id)) {
        return Err("a merge uses the unknown token or a byte token");
    }
    Ok(fuse)
}

#[inline(always)]
fn char_pair(left: u32, right: u32) -> u64 {
    u64::from(left) << 21 | u64::from(right)
}

#[inline(always)]
fn byte_pair(bytes: &[u8], at: usize) -> usize {
    usize::from(bytes[at - 1]) << 8 | usize::from(bytes[at])
}
