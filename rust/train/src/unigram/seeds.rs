//! Finds the first pieces, and where they occur, by sorting all suffixes one character at a time.

use std::cmp::Reverse;
use std::ops::Range;

use tokenmill_core::runtime::{interrupt, memory};
use tokenmill_core::{Error, Result};

use super::lattice::{Lattice, NO_PIECE, Piece, Word};
use super::rounds::Options;
use crate::room;
use crate::tally::Tally;

/// The text, its suffixes, and two lists of pieces.
const BYTES_PER_CHARACTER: usize = 20;

/// A string, by its length and the sorted suffixes that start with it.
struct Substring {
    len: u32,
    suffixes: Range<u32>,
}

/// The lattice, the weight of each of its pieces, and how many of those are characters.
pub(super) fn seed(words: Tally, options: &Options, threads: usize) -> Result<(Lattice, Vec<u64>, usize)> {
    let characters = words.characters()?;
    let total = characters.iter().map(|&(_, count)| count).sum();
    let (text, words) = flatten(words)?;
    let (suffixes, found) = sort_suffixes(&text, options.max_piece_length)?;
    let start_of = |it: &Substring| suffixes[it.suffixes.start as usize] as u32;
    let weight_of = |it: &Substring| match it.len {
        1 => {
            characters[characters.partition_point(|&(c, _)| u32::from(c) + 1 < text[start_of(it) as usize])].1
        }
        len => u64::from(len) * it.suffixes.len() as u64,
    };
    // `found` is in the order of the strings, which breaks ties.
    let mut ranked = memory::collect(
        found.iter().zip(0u32..).map(|(it, index)| Reverse((it.len == 1, weight_of(it), index))),
    )?;
    ranked.sort_unstable();
    ranked.truncate(options.seed_size.max(characters.len()));
    let mut ranks = memory::collect(found.iter().map(|_| NO_PIECE))?;
    ranked.iter().zip(0..).for_each(|(Reverse((.., index)), rank)| ranks[*index as usize] = rank);

    let (mut pieces, mut by_rank) = (memory::with_capacity(ranked.len())?, memory::zeroed(ranked.len())?);
    let mut longest_by_suffix = memory::collect(suffixes.iter().map(|_| NO_PIECE))?;
    // A prefix comes before the strings that extend it.
    for (it, &rank) in found.iter().zip(&ranks).filter(|(_, rank)| **rank != NO_PIECE) {
        let covered = &mut longest_by_suffix[it.suffixes.start as usize..it.suffixes.end as usize];
        by_rank[rank as usize] = pieces.len() as u32;
        pieces.push(Piece { start: start_of(it), len: it.len, shorter: covered[0], rank });
        covered.fill(by_rank[rank as usize]);
    }
    let mut longest = memory::collect(text.iter().map(|_| NO_PIECE))?;
    suffixes
        .iter()
        .zip(longest_by_suffix)
        .for_each(|(&suffix, piece)| longest[suffix as u32 as usize] = piece);
    let weights = memory::collect(ranked.into_iter().map(|Reverse((_, weight, _))| weight))?;
    Ok((Lattice { text, words, longest, pieces, by_rank, total, threads }, weights, characters.len()))
}

fn flatten(tally: Tally) -> Result<(Vec<u32>, Vec<Word>)> {
    let len: usize = tally.iter().map(|(word, _)| word.chars().count() + 1).sum();
    if len >= 1 << 30 {
        return Err(Error::Encode(
            "the distinct words have more than the limit of 2^30 characters; train on a sample".into(),
        ));
    }
    room::require(BYTES_PER_CHARACTER * len)?;
    let (mut text, mut words) = (memory::with_capacity(len)?, memory::with_capacity(tally.len())?);
    // In order, neighbouring words share their first pieces, which are then in the CPU's cache.
    let mut sorted = memory::collect(tally.iter())?;
    sorted.sort_unstable();
    for (word, count) in sorted {
        let start = text.len() as u32;
        text.extend(word.chars().map(|c| u32::from(c) + 1));
        words.push(Word { start, len: text.len() as u32 - start, count });
        text.push(0);
        interrupt::tick(word.len())?;
    }
    Ok((text, words))
}

/// The suffixes, each with its start in the low half. And in order, the characters and the strings of up to
/// `longest` that two different characters follow, a word's end being one.
fn sort_suffixes(text: &[u32], longest: usize) -> Result<(Vec<u64>, Vec<Substring>)> {
    let mut suffixes = memory::with_capacity(text.len())?;
    suffixes.extend((0..text.len() as u64).filter(|&start| text[start as usize] != 0));
    let (mut found, mut pending) =
        (Vec::new(), vec![Substring { len: 0, suffixes: 0..suffixes.len() as u32 }]);
    while let Some(Substring { len, suffixes: range }) = pending.pop() {
        let group = &mut suffixes[range.start as usize..range.end as usize];
        let next = |suffix: &u64| suffix >> 32;
        group.iter_mut().for_each(|suffix| {
            *suffix = u64::from(text[(*suffix as u32 + len) as usize]) << 32 | (*suffix & 0xFFFF_FFFF)
        });
        group.sort_unstable_by_key(next);
        interrupt::tick(4 * group.len())?;
        if len == 1 || (len > 1 && group.first().map(next) != group.last().map(next)) {
            memory::push(&mut found, Substring { len, suffixes: range.clone() })?;
        }
        let mut end = range.end;
        for run in group.chunk_by(|a, b| next(a) == next(b)).rev() {
            let start = end - run.len() as u32;
            if len == 0 || (run.len() > 1 && next(&run[0]) != 0 && (len as usize) < longest) {
                memory::push(&mut pending, Substring { len: len + 1, suffixes: start..end })?;
            }
            end = start;
        }
    }
    Ok((suffixes, found))
}
