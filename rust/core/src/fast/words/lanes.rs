//! BPE on many short words in step.
//!
//! Each merge of a word must wait for two look-ups, which mostly miss the CPU's cache. Here every word
//! takes one merge in turn and only asks for its look-ups, so the waits overlap, and nothing branches.

use arrayvec::ArrayVec;

use super::speller::{Speller, Spelling};
use super::symbols::{NO_SYMBOL, Symbols};
use super::whole_words::WholeWords;
use super::wide_lanes::{self, MergeWide, WideLane};
use crate::model::bpe::{Bpe, Bucket, Merge, NO_MERGE, Pairs, Slot, pair};
use crate::model::vocab::Vocab;
use crate::runtime::simd::{Kernel, Level, Simd, bits, low_bits};
use crate::text::span::Span;

pub(super) const LANES: usize = 64;
/// Places in a lane. The first and the last that are used hold [`NO_SYMBOL`], so every symbol has neighbours.
const WIDTH: usize = 32;
const MOST_SYMBOLS: usize = WIDTH - 2;

#[derive(Clone, Default)]
#[repr(C, align(64))]
pub(super) struct Lane {
    /// The rank of each symbol with the next, above its place: the minimum is the leftmost of the best.
    keys: [u32; WIDTH],
    results: [u32; WIDTH],
    ids: [u32; WIDTH],
    starts: [u8; WIDTH],
    alive: u32,
    /// The places whose first merge is yet to be looked up.
    unranked: u32,
    /// The caller's name for the word.
    pub owner: u32,
}

impl Lane {
    #[inline(always)]
    fn set(&mut self, at: usize, merge: Merge) {
        self.keys[at % WIDTH] = merge.rank << 6 | at as u32;
        self.results[at % WIDTH] = merge.result;
    }

    #[inline(always)]
    pub fn tokens(&self) -> impl Iterator<Item = (u32, Span)> {
        let places = u64::from(self.alive & !1);
        let start = |at: usize| self.starts[at % WIDTH].into();
        let ends = bits(places & (places - 1));
        ends.zip(bits(places)).map(move |(end, at)| (self.ids[at % WIDTH], Span::new(start(at), start(end))))
    }
}

pub(super) struct Lanes {
    pub speller: Speller,
    /// The most bytes of a piece that a wide lane takes.
    pub widest: usize,
    pub whole_words: Option<WholeWords>,
    /// The merge of every pair of bytes, which is where most words begin.
    first_merges: Box<[[Merge; 256]]>,
    level: Level,
}

impl Lanes {
    pub fn new(symbols: Symbols, bpe: &Bpe, vocab: &Vocab, level: Level) -> Self {
        let (ids, pairs) = (&symbols.of_byte, &bpe.merges.table);
        let whole_words = bpe.options.ignore_merges.then(|| WholeWords::new(vocab, symbols.alphabet));
        let first_merges = ids.iter().map(|&left| ids.map(|right| pairs.get(left, right))).collect();
        let widest =
            if bpe.merges.results().len() < wide_lanes::MOST_RANKS { wide_lanes::MOST_SYMBOLS } else { 0 };
        Self { speller: Speller::new(symbols, bpe, vocab), widest, whole_words, first_merges, level }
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
        if piece.len() <= MOST_SYMBOLS && symbols.are_bytes_of(piece) && !self.speller.joins_bytes(piece) {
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
        lane.alive = low_bits(count + 2) as u32;
        true
    }

    /// The merge of each symbol of `piece` with the next, by the index of the former.
    #[inline(always)]
    pub fn first_merges_of<'a>(
        &'a self,
        piece: &'a str,
        bpe: &'a Bpe,
        spelling: &'a Spelling,
    ) -> impl Fn(usize) -> Merge {
        let is_bytes = spelling.len == piece.len() && self.speller.symbols.are_bytes_of(piece);
        move |at| match piece.as_bytes().get(at.wrapping_sub(1)..at + 1) {
            Some(&[left, right]) if is_bytes => self.first_merges[usize::from(left)][usize::from(right)],
            _ => bpe.merges.table.get(spelling.ids[at], spelling.ids[at + 1]),
        }
    }

    /// Merges up to [`LANES`] loaded words to their end.
    #[inline]
    pub fn merge(&self, pairs: &Pairs, lanes: &mut [Lane]) {
        self.level.run(MergeAll { pairs, lanes });
    }

    pub fn merge_wide(&self, pairs: &Pairs, lanes: &mut [WideLane]) {
        self.level.run(MergeWide { pairs, lanes });
    }
}

struct MergeAll<'a> {
    pairs: &'a Pairs,
    lanes: &'a mut [Lane],
}

/// The look-ups that a lane waits for: of its new symbol with the one before, and with the one after.
struct Waiting<'a> {
    places: [u8; 2],
    pairs: [u64; 2],
    buckets: [Bucket<'a>; 2],
}

impl Kernel for MergeAll<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { pairs, lanes } = self;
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
                let best = simd.min(&lanes[usize::from(lane)].keys);
                active[kept % LANES] = (lane, best);
                kept += usize::from(best >> 6 != NO_MERGE);
            }
            count = kept;
            let mut waiting = ArrayVec::<Waiting, LANES>::new();
            for &(lane, best) in &active[..count] {
                waiting.push(merge_at(&mut lanes[usize::from(lane)], best as usize % WIDTH, pairs));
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

#[inline(always)]
fn merge_at<'a>(lane: &mut Lane, left: usize, table: &'a Pairs) -> Waiting<'a> {
    let after = lane.alive & !1 << left;
    let right = after.trailing_zeros() as usize % WIDTH;
    let next = (after & after.wrapping_sub(1)).trailing_zeros() as usize % WIDTH;
    let previous = (lane.alive & !(u32::MAX << left) | 1).ilog2() as usize;
    let id = lane.results[left];
    lane.alive ^= 1 << right;
    lane.ids[left] = id;
    lane.keys[right] = u32::MAX;
    let pairs = [pair(lane.ids[previous], id), pair(id, lane.ids[next])];
    Waiting {
        places: [previous as u8, left as u8],
        pairs,
        buckets: [table.bucket(pairs[0]), table.bucket(pairs[1])],
    }
}

/// Asks for all the look-ups of some lanes before it reads any.
#[inline(never)]
fn rank_first_pairs(lanes: &mut [Lane], table: &Pairs) {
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
