//! The pieces at every position of every word, found once and then only filtered.
//!
//! The pieces that start at one position are prefixes of each other. So a position names only the longest, and
//! each piece names the next shorter one.

use std::sync::Mutex;

use tokenmill_core::Result;
use tokenmill_core::runtime::workers::{self, lock};
use tokenmill_core::runtime::{interrupt, memory};

use super::rounds::{Corpus, log_sum};

pub(super) const NO_PIECE: u32 = u32::MAX;
const WORDS_PER_TASK: usize = 256;
const CHARACTERS_PER_THREAD: usize = 1 << 15;
/// The natural logarithm of a float that is still well above underflow.
const LOWEST_EXPONENT: f64 = -690.0;

#[derive(Clone, Copy)]
pub(super) struct Piece {
    /// One of its occurrences.
    pub start: u32,
    pub len: u32,
    pub shorter: u32,
}

pub(super) struct Word {
    pub start: u32,
    pub len: u32,
    pub count: u64,
}

pub(super) struct Lattice {
    /// Code points plus one, with a zero after each word.
    pub text: Vec<u32>,
    pub words: Vec<Word>,
    /// Parallel to `text`.
    pub longest: Vec<u32>,
    pub pieces: Vec<Piece>,
    /// No sum of counts is greater.
    pub total: u64,
    pub threads: usize,
}

/// A piece as one pass needs it, in a quarter of a cache line.
#[derive(Clone, Copy)]
struct Edge {
    weight: f64,
    len: u32,
    shorter: u32,
}

/// One thread's sums, and its working memory.
#[derive(Default)]
struct Share {
    sums: Vec<u64>,
    floats: Vec<f64>,
    last_pieces: Vec<u32>,
}

impl Lattice {
    fn edges(&self, weights: impl Iterator<Item = f64>) -> Result<Vec<Edge>> {
        memory::collect(self.pieces.iter().zip(weights).map(|(&Piece { len, shorter, .. }, weight)| Edge {
            weight,
            len,
            shorter,
        }))
    }

    /// Adds up what `visit` finds in each word. The sums are integers, so their order does not matter.
    fn sum(&self, visit: impl Fn(&[u32], u64, &mut Share) + Sync) -> Result<Vec<u64>> {
        let shares = Mutex::new(Vec::new());
        let threads = self.threads.min(self.text.len() / CHARACTERS_PER_THREAD);
        workers::for_each(threads, self.words.chunks(WORDS_PER_TASK), |words| {
            let spare = lock(&shares).pop();
            let mut share = match spare {
                Some(share) => share,
                None => Share { sums: memory::zeroed(self.pieces.len())?, ..Share::default() },
            };
            for &Word { start, len, count } in words {
                share.floats.clear();
                share.last_pieces.clear();
                share
                    .floats
                    .try_reserve(2 * len as usize + 2)
                    .and(share.last_pieces.try_reserve(len as usize + 1))?;
                visit(&self.longest[start as usize..][..len as usize], count, &mut share);
                interrupt::tick(len as usize)?;
            }
            lock(&shares).push(share);
            Ok(())
        })?;
        let mut sums = memory::zeroed(self.pieces.len())?;
        lock(&shares)
            .iter()
            .for_each(|share| sums.iter_mut().zip(&share.sums).for_each(|(sum, more)| *sum += more));
        Ok(sums)
    }
}

impl Corpus for Lattice {
    fn text(&self, piece: usize) -> String {
        let Piece { start, len, .. } = self.pieces[piece];
        self.text[start as usize..][..len as usize]
            .iter()
            .filter_map(|&code| char::from_u32(code - 1))
            .collect()
    }

    fn expected_counts(&self, scores: &[f64]) -> Result<Vec<f64>> {
        let (logs, plain) =
            (self.edges(scores.iter().copied())?, self.edges(scores.iter().map(|score| score.exp()))?);
        // Up to this length, no product of probabilities underflows.
        let longest_plain = (LOWEST_EXPONENT / scores.iter().copied().fold(-1.0, f64::min)) as usize;
        let unit = ((1u64 << 62) / self.total.max(1)) as f64;
        let sums = self.sum(|word, count, share| match word.len() <= longest_plain {
            true => add_expected::<Probabilities>(word, count as f64 * unit, &plain, share),
            false => add_expected::<Logarithms>(word, count as f64 * unit, &logs, share),
        })?;
        memory::collect(sums.into_iter().map(|sum| sum as f64 / unit))
    }

    fn uses(&self, scores: &[f64]) -> Result<Vec<u64>> {
        let edges = self.edges(scores.iter().copied())?;
        self.sum(|word, count, Share { sums, floats, last_pieces }| {
            best_path(word, |piece| edges[piece as usize], NO_PIECE, floats, last_pieces)
                .for_each(|piece| sums[piece] += count);
        })
    }

    fn parts(&self, piece: usize, scores: &[f64]) -> Vec<usize> {
        let Piece { start, len, .. } = self.pieces[piece];
        let edge = |piece: u32| {
            let Piece { len, shorter, .. } = self.pieces[piece as usize];
            Edge { weight: scores[piece as usize], len, shorter }
        };
        best_path(
            &self.longest[start as usize..][..len as usize],
            edge,
            piece as u32,
            &mut Vec::new(),
            &mut Vec::new(),
        )
        .collect()
    }

    fn keep(&mut self, kept: &[usize]) -> Result<()> {
        let mut renamed = memory::collect(self.pieces.iter().map(|_| NO_PIECE))?;
        kept.iter().zip(0..).for_each(|(&old, new)| renamed[old] = new);
        // Every chain ends in a character, and those are all kept.
        let stand_in = |piece: u32| {
            let mut chain =
                std::iter::successors(Some(piece), |&piece| Some(self.pieces[piece as usize].shorter));
            chain
                .find_map(|piece| Some(renamed[piece as usize]).filter(|&new| new != NO_PIECE))
                .unwrap_or(NO_PIECE)
        };
        let stand_ins = memory::collect((0..self.pieces.len() as u32).map(stand_in))?;
        let rename = |piece: u32| stand_ins.get(piece as usize).copied().unwrap_or(NO_PIECE);
        self.pieces = memory::collect(
            kept.iter().map(|&old| Piece { shorter: rename(self.pieces[old].shorter), ..self.pieces[old] }),
        )?;
        self.longest.iter_mut().for_each(|piece| *piece = rename(*piece));
        Ok(())
    }
}

/// How likelihoods are held.
trait Arithmetic {
    const ZERO: f64;
    const ONE: f64;
    fn add(a: f64, b: f64) -> f64;
    fn multiply(a: f64, b: f64) -> f64;
    /// `part` over `whole`, as a plain number.
    fn share(part: f64, whole: f64) -> f64;
}

struct Probabilities;

impl Arithmetic for Probabilities {
    const ZERO: f64 = 0.0;
    const ONE: f64 = 1.0;

    fn add(a: f64, b: f64) -> f64 {
        a + b
    }

    fn multiply(a: f64, b: f64) -> f64 {
        a * b
    }

    fn share(part: f64, whole: f64) -> f64 {
        part * whole.recip()
    }
}

struct Logarithms;

impl Arithmetic for Logarithms {
    const ZERO: f64 = f64::NEG_INFINITY;
    const ONE: f64 = 0.0;

    fn add(a: f64, b: f64) -> f64 {
        log_sum(a, b)
    }

    fn multiply(a: f64, b: f64) -> f64 {
        a + b
    }

    fn share(part: f64, whole: f64) -> f64 {
        (part - whole).exp()
    }
}

/// Lets `count` flow through the word, dividing at each position by how likely each piece makes the rest.
#[inline]
fn add_expected<A: Arithmetic>(word: &[u32], count: f64, edges: &[Edge], share: &mut Share) {
    share.floats.resize(2 * word.len() + 2, 0.0);
    let (after, flow) = share.floats.split_at_mut(word.len() + 1);
    (after[word.len()], flow[0]) = (A::ONE, count);
    for (start, &longest) in word.iter().enumerate().rev() {
        let (mut piece, mut sum) = (longest, A::ZERO);
        while let Some(edge) = edges.get(piece as usize) {
            (piece, sum) =
                (edge.shorter, A::add(sum, A::multiply(edge.weight, after[start + edge.len as usize])));
        }
        after[start] = sum;
    }
    for (start, &longest) in word.iter().enumerate() {
        let (mut piece, arriving, whole) = (longest, flow[start], after[start]);
        while let Some(edge) = edges.get(piece as usize) {
            let end = start + edge.len as usize;
            let taken = arriving * A::share(A::multiply(edge.weight, after[end]), whole);
            flow[end] += taken;
            share.sums[piece as usize] += taken as i64 as u64;
            piece = edge.shorter;
        }
    }
}

/// The pieces of the best path that does not use `without`, backwards. Of equal ones, the longer last piece wins.
#[inline]
fn best_path(
    word: &[u32],
    edge: impl Fn(u32) -> Edge,
    without: u32,
    best: &mut Vec<f64>,
    last_pieces: &mut Vec<u32>,
) -> impl Iterator<Item = usize> {
    best.resize(word.len() + 1, f64::NEG_INFINITY);
    last_pieces.resize(word.len() + 1, NO_PIECE);
    best[0] = 0.0;
    for (start, &longest) in word.iter().enumerate() {
        let (mut piece, so_far) = (longest, best[start]);
        while piece != NO_PIECE {
            let Edge { weight, len, shorter } = edge(piece);
            let end = start + len as usize;
            if end <= word.len() && piece != without {
                let (new, old) = ((so_far + weight, piece), (best[end], last_pieces[end]));
                (best[end], last_pieces[end]) = std::hint::select_unpredictable(new.0 > old.0, new, old);
            }
            piece = shorter;
        }
    }
    let mut end = word.len();
    std::iter::from_fn(move || {
        let piece = Some(last_pieces[end]).filter(|_| end > 0)?;
        end -= edge(piece).len as usize;
        Some(piece as usize)
    })
}
