//! BPE as it is defined: count every pair, merge the most frequent, and start again.

use hashbrown::HashMap;
use tokenmill_core::Result;

use super::vocabulary::{Options, Trained, UNKNOWN, Vocabulary};
use crate::tally::Tally;

pub fn train(words: &Tally, options: &Options) -> Result<Trained> {
    let mut vocabulary = Vocabulary::new(words, options)?;
    let needed = words.iter().filter(|(word, _)| vocabulary.needs(word));
    let mut words: Vec<(Vec<u32>, u64)> =
        needed.map(|(word, count)| (vocabulary.spell(word).collect(), count)).collect();
    while vocabulary.room() > 0 {
        let allowed = count_pairs(&words).into_iter().filter(|&(pair, _)| !vocabulary.is_banned(pair));
        let best = allowed.filter_map(|(pair, count)| vocabulary.priority(pair, count)).max();
        let Some(best) = best.filter(|best| best.weight >= options.min_frequency) else { break };
        let (merged, _) = vocabulary.merge(best.pair.0)?;
        words.iter_mut().for_each(|(symbols, _)| *symbols = replaced(symbols, best.pair.0, merged));
    }
    vocabulary.finish()
}

/// Overlaps count: `aaaa` holds `aa` three times.
fn count_pairs(words: &[(Vec<u32>, u64)]) -> HashMap<[u32; 2], u64> {
    let mut counts = HashMap::new();
    for (symbols, count) in words {
        for pair in symbols.windows(2).filter(|pair| !pair.contains(&UNKNOWN)) {
            *counts.entry([pair[0], pair[1]]).or_default() += count;
        }
    }
    counts
}

/// From left to right, without overlap.
fn replaced(mut symbols: &[u32], pair: [u32; 2], merged: u32) -> Vec<u32> {
    let mut result = Vec::new();
    while let Some(&first) = symbols.first() {
        let is_pair = symbols.starts_with(&pair);
        result.push(if is_pair { merged } else { first });
        symbols = &symbols[1 + usize::from(is_pair)..];
    }
    result
}
