//! BPE on many short words in step.
//!
//! Each merge of a word must wait for two look-ups, which mostly miss the CPU's cache. Here every word
//! takes one merge in turn and only asks for its look-ups, so the waits overlap, and nothing branches.

use arrayvec::ArrayVec;
use once_cell::race::OnceBox;

use super::grid::Grid;
use super::speller::{Speller, Spelling};
use super::symbols::{NO_SYMBOL, Symbols};
use super::whole_words::WholeWords;
use crate::model::bpe::{Bpe, Bucket, Merge, Pairs, Slot, pair};
use crate::model::vocab::Vocab;
use crate::runtime::simd::{Kernel, Level, Simd, bits, low_bits};
use crate::text::span::Span;

pub(super) const LANES: usize = 64;
/// Places in a lane. The first and the last that are used hold [`NO_SYMBOL`], so every symbol has neighbours.
const WIDTH: usize = 32;
const MOST_SYMBOLS: usize = WIDTH - 2;

#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct Lane<const PLACES: usize = WIDTH> {
    /// The rank of each symbol with the next, above its place: the minimum is the leftmost of the best.
    keys: [u32; PLACES],
    results: [u32; PLACES],
    ids: [u32; PLACES],
    starts: [u8; WIDTH],
    alive: u64,
    /// The places whose first merge is yet to be looked up.
    unranked: u32,
    /// The caller's name for the word.
    pub owner: u32,
}

impl<const PLACES: usize> Default for Lane<PLACES> {
    fn default() -> Self {
        let [keys, results, ids] = [[0; PLACES]; 3];
        Self { keys, results, ids, starts: [0; WIDTH], alive: 0, unranked: 0, owner: 0 }
    }
}

impl<const PLACES: usize> Lane<PLACES> {
    #[inline(always)]
    fn set(&mut self, at: usize, merge: Merge) {
        self.keys[at % PLACES] = merge.rank << 6 | at as u32;
        self.results[at % PLACES] = merge.result;
    }

    /// There are two fewer than places at most.
    #[inline]
    pub fn load_ids(&mut self, ids: &[u32], merge_of: impl Fn(u32, u32) -> Merge) {
        self.keys = [u32::MAX; PLACES];
        self.ids[1..][..ids.len()].copy_from_slice(ids);
        for (both, at) in ids.windows(2).zip(1..) {
            self.set(at, merge_of(both[0], both[1]));
        }
        (self.ids[0], self.ids[ids.len() + 1], self.alive) = (NO_SYMBOL, NO_SYMBOL, low_bits(ids.len() + 2));
    }

    #[inline(always)]
    fn least_key<S: Simd>(&self, simd: S) -> u32 {
        simd.min(&std::array::from_fn(|at| self.keys[at].min(self.keys[at + PLACES - WIDTH])))
    }

    /// Each token, with the place of its first symbol and of the next token's.
    #[inline(always)]
    fn places(&self) -> impl Iterator<Item = (u32, usize, usize)> {
        let places = self.alive & !1;
        bits(places & (places - 1)).zip(bits(places)).map(|(next, at)| (self.ids[at % PLACES], at, next))
    }

    /// Each token, and how many symbols there are up to its end.
    #[inline(always)]
    pub fn ends(&self) -> impl Iterator<Item = (u32, u32)> {
        self.places().map(|(id, _, next)| (id, next as u32 - 1))
    }
}

impl Lane {
    #[inline(always)]
    pub fn tokens(&self) -> impl Iterator<Item = (u32, Span)> {
        let start = |at: usize| self.starts[at % WIDTH].into();
        self.places().map(move |(id, at, next)| (id, Span::new(start(at), start(next))))
    }
}

pub(super) struct Lanes {
    pub speller: Speller,
    pub whole_words: Option<WholeWords>,
    /// The merge of every pair of bytes, which is where most words begin.
    first_merges: Box<[[Merge; 256]]>,
    /// Made when long words first call for it.
    grid: OnceBox<Option<Grid>>,
    level: Level,
}

impl Lanes {
    pub fn new(symbols: Symbols, bpe: &Bpe, vocab: &Vocab, level: Level) -> Self {
        let (ids, pairs) = (&symbols.of_byte, &bpe.merges.table);
        let whole_words = bpe.options.ignore_merges.then(|| WholeWords::new(vocab, symbols.alphabet));
        let first_merges = ids.iter().map(|&left| ids.map(|right| pairs.get(left, right))).collect();
        Self {
            speller: Speller::new(symbols, bpe, vocab),
            whole_words,
            first_merges,
            grid: OnceBox::new(),
            level,
        }
    }

    /// Returns false if the piece is too long, or has a character that is no symbol.
    #[inline(always)]
    pub fn load(
        &self,
        bpe: &Bpe,
        vocab: &Vocab,
        piece: &str,
        spelling: &mut Spelling,
        lane: &mut Lane,
    ) -> bool {
        const COUNTING: [u8; WIDTH] = {
            let (mut starts, mut at) = ([0; WIDTH], 1);
            while at < WIDTH {
                (starts[at], at) = (at as u8 - 1, at + 1);
            }
            starts
        };
        lane.keys = [u32::MAX; WIDTH];
        let (mut count, symbols) = (0, &self.speller.symbols);
        if piece.len() <= MOST_SYMBOLS
            && symbols.are_bytes_of(piece)
            && !self.speller.joins_bytes(piece, spelling)
        {
            let mut last = 0;
            for byte in piece.bytes().map(usize::from) {
                lane.set(count, self.first_merges[last][byte]);
                (count, last) = (count + 1, byte);
                lane.ids[count % WIDTH] = symbols.of_byte[byte];
            }
            (lane.starts, lane.unranked) = (COUNTING, 0);
        } else {
            if piece.len() > 3 * MOST_SYMBOLS
                || !self.speller.spell(bpe, vocab, piece, spelling)
                || spelling.len > MOST_SYMBOLS
            {
                return false;
            }
            (count, lane.ids) = (spelling.len, *spelling.ids.first_chunk().expect("there is room"));
            lane.starts
                .iter_mut()
                .zip(&spelling.starts[..WIDTH])
                .for_each(|(start, &wide)| *start = wide as u8);
            lane.unranked = low_bits(count) as u32 & !1;
        }
        (lane.keys[0], lane.ids[0], lane.ids[count + 1]) = (u32::MAX, NO_SYMBOL, NO_SYMBOL);
        lane.alive = low_bits(count + 2);
        true
    }

    /// Does the merges below the rank `limit`, in up to [`LANES`] loaded words.
    #[inline]
    pub fn merge<const PLACES: usize>(&self, pairs: &Pairs, lanes: &mut [Lane<PLACES>], limit: u32) {
        self.level.run(MergeAll { pairs, grid: self.grid.get().and_then(Option::as_ref), lanes, limit });
    }

    /// `symbols` are about to be merged.
    pub fn grid(&self, bpe: &Bpe, vocab: &Vocab, symbols: usize) -> Option<&Grid> {
        let build = || Box::new(Grid::new(&bpe.merges, vocab.iter().map(|(_, id)| id).max().unwrap_or(0)));
        if symbols > vocab.len() / 32 { self.grid.get_or_init(build) } else { self.grid.get()? }.as_ref()
    }
}

struct MergeAll<'a, const PLACES: usize> {
    pairs: &'a Pairs,
    grid: Option<&'a Grid>,
    lanes: &'a mut [Lane<PLACES>],
    limit: u32,
}

/// The look-ups that a lane waits for: of its new symbol with the one before, and with the one after.
struct Waiting<'a> {
    places: [u8; 2],
    pairs: [u64; 2],
    buckets: [Bucket<'a>; 2],
}

impl<const PLACES: usize> Kernel for MergeAll<'_, PLACES> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { pairs, grid, lanes, limit } = self;
        for lanes in lanes.chunks_mut(LANES / 4).filter(|lanes| lanes.iter().any(|lane| lane.unranked != 0)) {
            rank_first_pairs(lanes, pairs);
        }
        // Each lane that is still merging, with its best key.
        let mut active: [(u8, u32); LANES] = const {
            let (mut active, mut lane) = ([(0, 0); LANES], 0);
            while lane < LANES {
                (active[lane].0, lane) = (lane as u8, lane + 1);
            }
            active
        };
        let mut count = lanes.len();
        while count > 0 {
            let mut kept = 0;
            for at in 0..count {
                let lane = active[at % LANES].0;
                let best = lanes[usize::from(lane)].least_key(simd);
                active[kept % LANES] = (lane, best);
                kept += usize::from(best >> 6 < limit);
            }
            count = kept;
            if let Some(grid) = grid {
                for &(lane, best) in &active[..count] {
                    let lane = &mut lanes[usize::from(lane)];
                    let ([previous, left], [before, id, after]) = merge_at(lane, best as usize % PLACES);
                    lane.set(previous, grid.get(before, id));
                    lane.set(left, grid.get(id, after));
                }
                continue;
            }
            let mut waiting = ArrayVec::<Waiting, LANES>::new();
            for &(lane, best) in &active[..count] {
                let ([previous, left], [before, id, after]) =
                    merge_at(&mut lanes[usize::from(lane)], best as usize % PLACES);
                let both = [pair(before, id), pair(id, after)];
                waiting.push(Waiting {
                    places: [previous as u8, left as u8],
                    pairs: both,
                    buckets: [pairs.bucket(both[0]), pairs.bucket(both[1])],
                });
            }
            let mut slots = ArrayVec::<[&Slot; 2], LANES>::new();
            for Waiting { buckets, .. } in &waiting {
                slots.push([pairs.slot(buckets[0]), pairs.slot(buckets[1])]);
            }
            for ((&(lane, _), Waiting { places, pairs, .. }), slots) in
                active.iter().zip(&waiting).zip(&slots)
            {
                for side in 0..2 {
                    lanes[usize::from(lane)].set(places[side].into(), slots[side].merge_of(pairs[side]));
                }
            }
        }
    }
}

/// Gives the places whose merges have changed, and the new symbol between its neighbours.
#[inline(always)]
fn merge_at<const PLACES: usize>(lane: &mut Lane<PLACES>, left: usize) -> ([usize; 2], [u32; 3]) {
    let after = lane.alive & !1 << left;
    let right = after.trailing_zeros() as usize % PLACES;
    let next = (after & after.wrapping_sub(1)).trailing_zeros() as usize % PLACES;
    let previous = (lane.alive & !(u64::MAX << left) | 1).ilog2() as usize % PLACES;
    let id = lane.results[left];
    lane.alive ^= 1 << right;
    lane.ids[left] = id;
    lane.keys[right] = u32::MAX;
    ([previous, left], [lane.ids[previous], id, lane.ids[next]])
}

/// Asks for all the look-ups of some lanes before it reads any.
#[inline(never)]
fn rank_first_pairs<const PLACES: usize>(lanes: &mut [Lane<PLACES>], table: &Pairs) {
    let mut asked = ArrayVec::<_, { LANES / 4 * WIDTH }>::new();
    for (lane, index) in lanes.iter().zip(0u8..) {
        for at in bits(lane.unranked.into()) {
            let pair = pair(lane.ids[at % WIDTH], lane.ids[(at + 1) % WIDTH]);
            asked.push((index, at as u8, pair, table.bucket(pair)));
        }
    }
    asked.iter().for_each(|&(.., bucket)| _ = table.slot(bucket));
    for &(lane, at, pair, bucket) in &asked {
        lanes[usize::from(lane)].set(at.into(), table.slot(bucket).merge_of(pair));
    }
}
