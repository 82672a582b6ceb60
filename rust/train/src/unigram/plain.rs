//! The words as strings, in which every substring is looked up anew.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};
use tokenmill_core::Result;

use super::rounds::{self, Corpus, Options, log_sum};
use crate::tally::Tally;

struct Strings {
    words: Vec<(Vec<char>, u64)>,
    pieces: Vec<Vec<char>>,
}

pub fn train(words: &Tally, options: &Options) -> Result<Vec<(String, f64)>> {
    let mut seeds: Vec<_> = words.characters()?.into_iter().map(|(c, count)| (count, vec![c])).collect();
    seeds.sort_by_key(|seed| Reverse(seed.clone()));
    let characters = seeds.len();
    let words: Vec<_> = words.iter().map(|(word, count)| (word.chars().collect(), count)).collect();
    seeds.extend(branching_substrings(&words, options.max_piece_length));
    seeds[characters..].sort_by_key(|seed| Reverse(seed.clone()));
    let (weights, pieces) = seeds.into_iter().take(options.seed_size.max(characters)).unzip();
    rounds::train(Strings { words, pieces }, weights, characters, options)
}

/// Those that two different characters follow, a word's end being one, each with its length times its occurrences.
fn branching_substrings(words: &[(Vec<char>, u64)], longest: usize) -> Vec<(u64, Vec<char>)> {
    let mut found: HashMap<&[char], (u64, HashSet<Option<&char>>)> = HashMap::new();
    for (word, _) in words {
        for (start, end) in spans(word.len()).filter(|(start, end)| (2..=longest).contains(&(end - start))) {
            let (weight, followers) = found.entry(&word[start..end]).or_default();
            *weight += (end - start) as u64;
            followers.insert(word.get(end));
        }
    }
    found
        .into_iter()
        .filter(|(_, (_, followers))| followers.len() > 1)
        .map(|(text, (weight, _))| (weight, text.to_vec()))
        .collect()
}

fn spans(len: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..len).flat_map(move |start| (start + 1..=len).map(move |end| (start, end)))
}

impl Strings {
    /// The start, end and index of every piece in `word`, by rising start.
    fn edges(&self, word: &[char]) -> Vec<(usize, usize, usize)> {
        let index = |text: &[char]| self.pieces.iter().position(|piece| piece == text);
        spans(word.len()).filter_map(|(start, end)| Some((start, end, index(&word[start..end])?))).collect()
    }

    /// Of equal paths, the one with the longer last piece. From its end backwards.
    fn best_path(&self, word: &[char], without: Option<usize>, scores: &[f64]) -> Vec<usize> {
        let mut best = vec![(f64::NEG_INFINITY, Vec::new()); word.len() + 1];
        best[0].0 = 0.0;
        for (start, end, piece) in self.edges(word).into_iter().filter(|edge| Some(edge.2) != without) {
            if best[start].0 + scores[piece] > best[end].0 {
                best[end] = (best[start].0 + scores[piece], [&[piece], &best[start].1[..]].concat());
            }
        }
        best.swap_remove(word.len()).1
    }
}

impl Corpus for Strings {
    fn text(&self, piece: usize) -> String {
        self.pieces[piece].iter().collect()
    }

    fn expected_counts(&self, scores: &[f64]) -> Result<Vec<f64>> {
        let mut counts = vec![0.0; scores.len()];
        for (word, count) in &self.words {
            let edges = self.edges(word);
            // The log likelihood of all that is before a position, and of all that is after it.
            let mut before = vec![f64::NEG_INFINITY; word.len() + 1];
            let mut after = before.clone();
            (before[0], after[word.len()]) = (0.0, 0.0);
            for &(start, end, piece) in &edges {
                before[end] = log_sum(before[end], before[start] + scores[piece]);
            }
            for &(start, end, piece) in edges.iter().rev() {
                after[start] = log_sum(after[start], scores[piece] + after[end]);
            }
            for &(start, end, piece) in &edges {
                counts[piece] +=
                    *count as f64 * (before[start] + scores[piece] + after[end] - after[0]).exp();
            }
        }
        Ok(counts)
    }

    fn uses(&self, scores: &[f64]) -> Result<Vec<u64>> {
        let mut uses = vec![0; scores.len()];
        for (word, count) in &self.words {
            self.best_path(word, None, scores).into_iter().for_each(|piece| uses[piece] += count);
        }
        Ok(uses)
    }

    fn parts(&self, piece: usize, scores: &[f64]) -> Vec<usize> {
        self.best_path(&self.pieces[piece], Some(piece), scores)
    }

    fn keep(&mut self, pieces: &[usize]) -> Result<()> {
        self.pieces = pieces.iter().map(|&piece| self.pieces[piece].clone()).collect();
        Ok(())
    }
}
