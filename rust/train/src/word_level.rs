//! WordLevel: the most frequent words.

use std::cmp::Reverse;

use hashbrown::HashSet;
use serde::Deserialize;
use tokenmill_core::Result;
use tokenmill_core::runtime::memory;

use crate::tally::Tally;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub vocab_size: usize,
    /// These take the first ids.
    pub first_tokens: Vec<String>,
    pub min_frequency: u64,
}

/// The tokens by id: the first ones, and then words by falling count, ties by their bytes.
pub fn train(words: &Tally, options: &Options) -> Result<Vec<String>> {
    let mut seen = HashSet::new();
    let first: Vec<_> =
        options.first_tokens.iter().map(String::as_str).filter(|token| seen.insert(*token)).collect();
    let frequent =
        words.iter().filter(|&(word, count)| count >= options.min_frequency && !seen.contains(word));
    let mut ranked = memory::collect(frequent.map(|(word, count)| (Reverse(count), word)))?;
    if options.vocab_size < ranked.len() {
        ranked.select_nth_unstable(options.vocab_size);
        ranked.truncate(options.vocab_size);
    }
    ranked.sort_unstable();
    let mut tokens = Vec::new();
    for token in first.into_iter().chain(ranked.into_iter().map(|(_, word)| word)).take(options.vocab_size) {
        memory::push(&mut tokens, memory::string(token)?)?;
    }
    Ok(tokens)
}
