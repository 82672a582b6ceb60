//! The pieces at every position of every word, found once and then only filtered.
//!
//! The pieces that start at one position are prefixes of each other. So a position names only the longest, and
//! each piece names the next shorter one.

use std::sync::Mutex;

use tokenmill_core::Result;
use tokenmill_core::runtime::workers::{self, lock};
use tokenmill_core::runtime::{interrupt, memory, prefetch};

use super::rounds::{Corpus, log_sum};

pub(super) const NO_PIECE: u32 = u32::MAX;
const WORDS_PER_TASK: usize = 256;
const CHARACTERS_PER_THREAD: usize = 1 << 15;
/// The natural logarithm of a float that is still well above underflow.
const LOWEST_EXPONENT: f64 = -690.0;
/// A likelihood below the square of this is multiplied by its inverse, which is exact.
const SMALL: f64 = f64::from_bits((1023 - 250) << 52);
/// How many positions ahead their pieces are asked for.
const AHEAD: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct Piece {
    /// One of its occurrences.
    pub start: u32,
    pub len: u32,
    pub shorter: u32,
    /// Its place in the list that the rounds know.
    pub rank: u32,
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
    /// In the order of their strings, so that a piece is near those that it starts with.
    pub pieces: Vec<Piece>,
    /// The index of each, by its rank.
    pub by_rank: Vec<u32>,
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
    /// The last piece at each position, or the positions at which likelihoods were scaled.
    marks: Vec<u32>,
}

impl Lattice {
    fn edges(&self, weight_of: impl Fn(usize) -> f64) -> Result<Vec<Edge>> {
        let edge =
            |&Piece { len, shorter, rank, .. }| Edge { weight: weight_of(rank as usize), len, shorter };
        memory::collect(self.pieces.iter().map(edge))
    }

    /// Adds up what `visit` finds in each word, by rank. The sums are integers, so their order does not matter.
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
                share.marks.clear();
                share
                    .floats
                    .try_reserve(2 * len as usize + 2)
                    .and(share.marks.try_reserve(len as usize + 1))?;
                visit(&self.longest[start as usize..][..len as usize], count, &mut share);
                interrupt::tick(len as usize)?;
            }
            lock(&shares).push(share);
            Ok(())
        })?;
        let mut sums = memory::zeroed::<u64>(self.pieces.len())?;
        for share in &*lock(&shares) {
            self.pieces.iter().zip(&share.sums).for_each(|(piece, more)| sums[piece.rank as usize] += more);
        }
        Ok(sums)
    }
}

impl Corpus for Lattice {
    fn text(&self, piece: usize) -> String {
        let Piece { start, len, .. } = self.pieces[self.by_rank[piece] as usize];
        self.text[start as usize..][..len as usize]
            .iter()
            .filter_map(|&code| char::from_u32(code - 1))
            .collect()
    }

    fn expected_counts(&self, scores: &[f64]) -> Result<Vec<f64>> {
        let reach = self.pieces.iter().map(|piece| piece.len as usize).max().unwrap_or(0);
        let unit = ((1u64 << 62) / self.total.max(1)) as f64;
        // The likelihoods within the reach of one piece must fit one scale.
        let sums = if reach as f64 * scores.iter().copied().fold(-1.0, f64::min)
            > LOWEST_EXPONENT.max(reach as f64 * SMALL.ln())
        {
            let edges = self.edges(|rank| scores[rank].exp())?;
            self.sum(|word, count, share| {
                add_expected::<Probabilities>(word, count as f64 * unit, &edges, reach, share)
            })?
        } else {
            let edges = self.edges(|rank| scores[rank])?;
            self.sum(|word, count, share| {
                add_expected::<Logarithms>(word, count as f64 * unit, &edges, reach, share)
            })?
        };
        memory::collect(sums.into_iter().map(|sum| sum as f64 / unit))
    }

    fn uses(&self, scores: &[f64]) -> Result<Vec<u64>> {
        let edges = self.edges(|rank| scores[rank])?;
        self.sum(|word, count, Share { sums, floats, marks }| {
            best_path(
                word,
                |piece| edges[piece as usize],
                |piece| fetch(&edges, piece),
                NO_PIECE,
                floats,
                marks,
            )
            .for_each(|piece| sums[piece] += count);
        })
    }

    fn parts(&self, piece: usize, scores: &[f64]) -> Vec<usize> {
        let whole = self.by_rank[piece];
        let Piece { start, len, .. } = self.pieces[whole as usize];
        let edge = |piece: u32| {
            let Piece { len, shorter, rank, .. } = self.pieces[piece as usize];
            Edge { weight: scores[rank as usize], len, shorter }
        };
        let word = &self.longest[start as usize..][..len as usize];
        word.iter().for_each(|&piece| fetch(&self.pieces, piece));
        best_path(word, edge, |_| (), whole, &mut Vec::new(), &mut Vec::new())
            .map(|part| self.pieces[part].rank as usize)
            .collect()
    }

    fn keep(&mut self, kept: &[usize]) -> Result<()> {
        let mut ranks = memory::collect(self.pieces.iter().map(|_| NO_PIECE))?;
        kept.iter().zip(0..).for_each(|(&old, new)| ranks[self.by_rank[old] as usize] = new);
        self.by_rank.truncate(kept.len());
        // Each piece's new index, or that of the next shorter one that stays, which comes before it.
        let (mut stand_ins, mut len) = (ranks, 0);
        for at in 0..self.pieces.len() {
            let shorter = stand_ins.get(self.pieces[at].shorter as usize).copied().unwrap_or(NO_PIECE);
            let rank = std::mem::replace(&mut stand_ins[at], shorter);
            if rank != NO_PIECE {
                self.pieces[len] = Piece { shorter, rank, ..self.pieces[at] };
                (stand_ins[at], self.by_rank[rank as usize], len) = (len as u32, len as u32, len + 1);
            }
        }
        self.pieces.truncate(len);
        self.longest
            .iter_mut()
            .for_each(|piece| *piece = stand_ins.get(*piece as usize).copied().unwrap_or(NO_PIECE));
        Ok(())
    }
}

/// Asks for a piece's item, and those before it, where the shorter pieces are.
#[inline(always)]
fn fetch<T>(items: &[T], piece: u32) {
    let item = items.as_ptr().wrapping_add(piece as usize);
    (0..3).for_each(|line| prefetch(item.wrapping_byte_sub(64 * line)));
}

/// How likelihoods are held.
trait Arithmetic {
    const ZERO: f64;
    /// The likelihood of no text. Only ratios count.
    const ONE: f64;
    /// A likelihood below this is scaled up.
    const LEAST: f64;
    fn add(a: f64, b: f64) -> f64;
    fn multiply(a: f64, b: f64) -> f64;
    /// `part` over `whole`, as a plain number.
    fn share(part: f64, whole: f64) -> f64;
}

struct Probabilities;

impl Arithmetic for Probabilities {
    const ZERO: f64 = 0.0;
    const ONE: f64 = SMALL;
    const LEAST: f64 = SMALL * SMALL;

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
    const LEAST: f64 = f64::NEG_INFINITY;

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
/// No piece is longer than `reach`.
#[inline]
fn add_expected<A: Arithmetic>(word: &[u32], count: f64, edges: &[Edge], reach: usize, share: &mut Share) {
    share.floats.resize(2 * word.len() + 2, 0.0);
    let (after, flow) = share.floats.split_at_mut(word.len() + 1);
    (after[word.len()], flow[0]) = (A::ONE, count);
    let (scaled, in_reach) = (&mut share.marks, |start: usize| start..=word.len().min(start + reach));
    for (start, &longest) in word.iter().enumerate().rev() {
        fetch(edges, word[start.saturating_sub(AHEAD)]);
        let (mut piece, mut sum) = (longest, A::ZERO);
        while let Some(edge) = edges.get(piece as usize) {
            (piece, sum) =
                (edge.shorter, A::add(sum, A::multiply(edge.weight, after[start + edge.len as usize])));
        }
        after[start] = sum;
        if sum < A::LEAST {
            after[in_reach(start)].iter_mut().for_each(|likelihood| *likelihood /= SMALL);
            scaled.push(start as u32);
        }
    }
    for (start, &longest) in word.iter().enumerate() {
        let ahead = word[(start + AHEAD).min(word.len() - 1)];
        fetch(edges, ahead);
        fetch(&share.sums, ahead);
        let (mut piece, arriving, whole) = (longest, flow[start], after[start]);
        while let Some(edge) = edges.get(piece as usize) {
            let end = start + edge.len as usize;
            let taken = arriving * A::share(A::multiply(edge.weight, after[end]), whole);
            flow[end] += taken;
            share.sums[piece as usize] += taken as i64 as u64;
            piece = edge.shorter;
        }
        if scaled.pop_if(|at| *at as usize == start).is_some() {
            after[in_reach(start)].iter_mut().for_each(|likelihood| *likelihood *= SMALL);
        }
    }
}

/// The pieces of the best path that does not use `without`, backwards. Of equal ones, the longer last piece wins.
#[inline]
fn best_path(
    word: &[u32],
    edge: impl Fn(u32) -> Edge,
    fetch: impl Fn(u32),
    without: u32,
    best: &mut Vec<f64>,
    last_pieces: &mut Vec<u32>,
) -> impl Iterator<Item = usize> {
    best.resize(word.len() + 1, f64::NEG_INFINITY);
    last_pieces.resize(word.len() + 1, NO_PIECE);
    best[0] = 0.0;
    for (start, &longest) in word.iter().enumerate() {
        fetch(word[(start + AHEAD).min(word.len() - 1)]);
        let (mut piece, so_far) = (longest, best[start]);
        while piece != NO_PIECE {
            let Edge { weight, len, shorter } = edge(piece);
            let end = start + len as usize;
            if end <= word.len() && piece != without {
                let (new, old) = (so_far + weight, best[end]);
                last_pieces[end] = std::hint::select_unpredictable(new > old, piece, last_pieces[end]);
                best[end] = if new > old { new } else { old };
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
