//! The rules that the plain trainer and the fast one share: which tokens there are, and what a merge makes.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};
use serde::Deserialize;
use tokenmill_core::runtime::{interrupt, memory};
use tokenmill_core::{Error, Result};

use crate::tally::Tally;

/// Stands for a character that is no token.
pub(super) const UNKNOWN: u32 = u32::MAX;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub vocab_size: usize,
    /// These take the first ids.
    pub first_tokens: Vec<String>,
    pub min_frequency: u64,
    pub initial_alphabet: String,
    pub limit_alphabet: Option<usize>,
    /// Marks each symbol of a word but the first.
    pub prefix: Option<String>,
    /// Marks the last.
    pub suffix: Option<String>,
    /// In characters, marks excluded.
    pub max_token_length: Option<usize>,
    /// The left, right and result of merges that exist already, by rank. They go before any new one.
    pub old_merges: Vec<[u32; 3]>,
    /// A character that is no token keeps its neighbours apart, and does not just vanish.
    pub unknown_separates: bool,
    /// A word that is one of the first tokens needs no merge.
    pub ignore_merges: bool,
    /// No merge makes one of these.
    pub banned: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Trained {
    /// By id.
    pub tokens: Vec<String>,
    /// The new ones, by rank.
    pub merges: Vec<[u32; 2]>,
}

/// The pair with the greatest of these is merged next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Priority {
    /// The count, or for an old merge a number above any count.
    pub weight: u64,
    pub pair: Reverse<[u32; 2]>,
}

pub(super) struct Vocabulary<'a> {
    pub options: &'a Options,
    tokens: Vec<String>,
    ids: HashMap<String, u32>,
    /// How many characters each token covers; zero while no word has held it.
    lengths: Vec<usize>,
    /// By code point and by `has prefix + 2 * has suffix`.
    symbols: Vec<[u32; 4]>,
    old_merges: HashMap<[u32; 2], (u32, u32)>,
    banned: HashSet<&'a str>,
    merges: Vec<[u32; 2]>,
}

impl<'a> Vocabulary<'a> {
    /// The first tokens, the alphabet, and then the marked symbols that the words need.
    pub fn new(words: &Tally, options: &'a Options) -> Result<Self> {
        memory::ensure(160 * options.first_tokens.len() + 64 * options.old_merges.len())?;
        let ranked = options.old_merges.iter().zip(0..);
        let mut vocabulary = Self {
            options,
            tokens: Vec::new(),
            ids: HashMap::new(),
            lengths: Vec::new(),
            symbols: Vec::new(),
            old_merges: ranked
                .map(|(&[left, right, result], rank)| ([left, right], (rank, result)))
                .collect(),
            banned: options.banned.iter().map(String::as_str).collect(),
            merges: Vec::new(),
        };
        options.first_tokens.iter().try_for_each(|token| vocabulary.intern(token).map(drop))?;
        if options.old_merges.as_flattened().iter().any(|&id| id as usize >= vocabulary.len()) {
            return Err(Error::Config("an old merge names an id that has no token".into()));
        }
        let characters = words.characters()?;
        let seen = characters.last().map_or(0, |&(c, _)| c as usize + 1);
        vocabulary.add_alphabet(characters)?;
        vocabulary.add_symbols(words, seen)?;
        Ok(vocabulary)
    }

    fn add_alphabet(&mut self, characters: Vec<(char, u64)>) -> Result<()> {
        let initial = self.options.initial_alphabet.chars().map(|c| (c, u64::MAX));
        let counts: HashMap<_, _> = characters.into_iter().chain(initial).collect();
        let mut alphabet: Vec<_> = counts.into_iter().map(|(c, count)| (Reverse(count), c)).collect();
        if !self.options.old_merges.is_empty() || self.options.unknown_separates {
            alphabet.retain(|(_, c)| !self.ids.contains_key(&c.to_string()));
        }
        alphabet.sort_unstable();
        alphabet.truncate(self.options.limit_alphabet.unwrap_or(usize::MAX));
        alphabet.sort_unstable_by_key(|&(_, c)| c);
        alphabet.iter().try_for_each(|(_, c)| self.intern(&c.to_string()).map(drop))
    }

    fn add_symbols(&mut self, words: &Tally, code_points: usize) -> Result<()> {
        let (prefix, suffix) =
            (self.options.prefix.as_deref().unwrap_or(""), self.options.suffix.as_deref().unwrap_or(""));
        // Without marks, the four forms of a character are one.
        let mut is_needed =
            memory::collect((0..code_points).map(|_| [prefix.is_empty() && suffix.is_empty(); 4]))?;
        for (word, _) in words.iter().filter(|_| !prefix.is_empty() || !suffix.is_empty()) {
            forms(word).for_each(|(c, form)| is_needed[c as usize][form] = true);
            interrupt::tick(word.len())?;
        }
        self.symbols = memory::collect((0..code_points).map(|_| [UNKNOWN; 4]))?;
        for c in (0..code_points as u32).filter_map(char::from_u32) {
            let mut utf8 = [0; 4];
            let bare = &*c.encode_utf8(&mut utf8);
            let is_known = self.ids.contains_key(bare);
            for form in (0..4).filter(|&form| is_known && is_needed[c as usize][form]) {
                let id = self.intern(&[["", prefix][form % 2], bare, ["", suffix][form / 2]].concat())?;
                (self.symbols[c as usize][form], self.lengths[id as usize]) = (id, 1);
            }
        }
        Ok(())
    }

    fn intern(&mut self, token: &str) -> Result<u32> {
        if let Some(&id) = self.ids.get(token) {
            return Ok(id);
        }
        let id = self.len() as u32;
        self.ids.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
        self.ids.insert(memory::string(token)?, id);
        memory::push(&mut self.tokens, memory::string(token)?)?;
        memory::push(&mut self.lengths, 0).map(|()| id)
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    pub fn room(&self) -> usize {
        self.options.vocab_size.saturating_sub(self.len())
    }

    /// Whether the word is to be learned from.
    pub fn needs(&self, word: &str) -> bool {
        !(self.options.ignore_merges && self.ids.contains_key(word))
    }

    /// One symbol for each character, less those that vanish.
    #[inline]
    pub fn spell(&self, word: &str) -> impl Iterator<Item = u32> {
        forms(word)
            .map(|(c, form)| self.symbols[c as usize][form])
            .filter(|&id| id != UNKNOWN || self.options.unknown_separates)
    }

    /// `None` if the pair may not merge, nor any that is made from it.
    #[inline]
    pub fn priority(&self, pair: [u32; 2], count: u64) -> Option<Priority> {
        let fits = |most| self.lengths[pair[0] as usize] + self.lengths[pair[1] as usize] <= most;
        let weight = match self.old_merges.get(&pair) {
            Some(&(rank, _)) => Some(u64::MAX - u64::from(rank)),
            None => self.options.max_token_length.is_none_or(fits).then_some(count),
        };
        Some(Priority { weight: weight.filter(|_| count > 0)?, pair: Reverse(pair) })
    }

    pub fn is_banned(&self, pair: [u32; 2]) -> bool {
        !self.banned.is_empty()
            && !self.old_merges.contains_key(&pair)
            && self.banned.contains(&*self.joined(pair))
    }

    fn joined(&self, pair: [u32; 2]) -> String {
        let [left, right] = pair.map(|id| self.tokens[id as usize].as_str());
        [left, self.options.prefix.as_ref().and_then(|prefix| right.strip_prefix(prefix)).unwrap_or(right)]
            .concat()
    }

    /// The id that the pair becomes, and whether words may hold that token already.
    pub fn merge(&mut self, pair: [u32; 2]) -> Result<(u32, bool)> {
        let id = match self.old_merges.get(&pair) {
            Some(&(_, result)) => result,
            None => {
                memory::ensure(pair.iter().map(|&id| self.tokens[id as usize].len()).sum())?;
                memory::push(&mut self.merges, pair)?;
                self.intern(&self.joined(pair))?
            }
        };
        let length = self.lengths[pair[0] as usize] + self.lengths[pair[1] as usize];
        Ok((id, std::mem::replace(&mut self.lengths[id as usize], length) > 0))
    }

    /// A pair that was merged twice keeps its later rank.
    pub fn finish(mut self) -> Result<Trained> {
        memory::ensure(32 * self.merges.len())?;
        let mut seen = HashSet::with_capacity(self.merges.len());
        self.merges.reverse();
        self.merges.retain(|&pair| seen.insert(pair));
        self.merges.reverse();
        Ok(Trained { tokens: self.tokens, merges: self.merges })
    }
}

/// Each character with the marks that it takes: 1 for the prefix, and 2 for the suffix.
#[inline]
fn forms(word: &str) -> impl Iterator<Item = (char, usize)> {
    word.char_indices()
        .map(|(at, c)| (c, usize::from(at > 0) + 2 * usize::from(at + c.len_utf8() == word.len())))
}
