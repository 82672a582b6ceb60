//! BPE on several long words in step, such as proteins and sentences without spaces.
//!
//! As in a narrow lane, the next merge is the least of the keys. Here the least of each 32 is kept too, so a
//! merge looks at three rows of 32 however long the word is.

use arrayvec::ArrayVec;

use super::speller::Spelling;
use crate::model::bpe::{Merge, NO_MERGE, Pairs, Slot, pair};
use crate::runtime::simd::{Kernel, Simd, prefetch};
use crate::text::span::Span;

pub(super) const WIDE_LANES: usize = 12;
const PLACE_BITS: u32 = 13;
pub(super) const MOST_SYMBOLS: usize = (1 << PLACE_BITS) - 2;
/// What is left of [`NO_MERGE`] above a place. Real ranks must be lower.
pub(super) const MOST_RANKS: usize = (NO_MERGE << PLACE_BITS >> PLACE_BITS) as usize;
const ROW: usize = 32;

#[derive(Clone, Copy, Default)]
struct Node {
    id: u32,
    /// Of its merge with the next.
    result: u32,
    start: u32,
    previous: u16,
    next: u16,
}

#[derive(Default)]
pub(super) struct WideLane {
    nodes: Vec<Node>,
    /// The rank of each symbol with the next, above its place.
    keys: Vec<u32>,
    /// The least of each row of `keys`.
    leasts: Vec<u32>,
    /// The caller's name for the word.
    pub owner: u32,
}

impl WideLane {
    /// There are at most [`MOST_SYMBOLS`].
    #[inline]
    pub fn load(&mut self, spelling: &Spelling, merge_at: impl Fn(usize) -> Merge) {
        let len = spelling.len + 2;
        self.keys.clear();
        self.keys.resize(len.next_multiple_of(ROW), u32::MAX);
        self.nodes.resize(len, Node::default());
        for (at, (node, key)) in self.nodes.iter_mut().zip(&mut self.keys).enumerate() {
            let (Merge { rank, result }, place) = (merge_at(at), at as u16);
            *key = rank << PLACE_BITS | at as u32;
            *node = Node {
                id: spelling.ids[at],
                result,
                start: spelling.starts[at],
                previous: place.wrapping_sub(1),
                next: place + 1,
            };
        }
    }

    pub fn tokens(&self) -> impl Iterator<Item = (u32, Span)> {
        let mut node = &self.nodes[1];
        std::iter::from_fn(move || {
            let Node { id, start, .. } = *node;
            node = self.nodes.get(usize::from(node.next))?;
            Some((id, Span { start, end: node.start }))
        })
    }

    #[inline(always)]
    fn renew_least<S: Simd>(&mut self, simd: S, place: usize) {
        self.leasts[place / ROW] = simd.min(&self.keys.as_chunks().0[place / ROW]);
    }

    /// The place of the best merge, if there is one.
    #[inline(always)]
    fn best<S: Simd>(&self, simd: S) -> Option<usize> {
        let best = self.leasts.as_chunks().0.iter().fold(u32::MAX, |best, row| best.min(simd.min(row)));
        let left = best as usize % (1 << PLACE_BITS);
        ((best >> PLACE_BITS) as usize != MOST_RANKS).then(|| {
            prefetch(&self.nodes[left]);
            prefetch(&self.keys[left]);
            left
        })
    }

    /// Gives the places that changed, and the two pairs that are new.
    #[inline(always)]
    fn merge_at(&mut self, left: usize) -> ([usize; 3], [u64; 2]) {
        let Node { result: id, previous, next: right, .. } = self.nodes[left];
        let next = self.nodes[usize::from(right)].next;
        (self.nodes[left].id, self.nodes[left].next) = (id, next);
        self.nodes[usize::from(next)].previous = left as u16;
        self.keys[usize::from(right)] = u32::MAX;
        let pairs =
            [pair(self.nodes[usize::from(previous)].id, id), pair(id, self.nodes[usize::from(next)].id)];
        ([previous.into(), left, right.into()], pairs)
    }
}

/// Merges up to [`WIDE_LANES`] loaded words to their end.
pub(super) struct MergeWide<'a> {
    pub pairs: &'a Pairs,
    pub lanes: &'a mut [WideLane],
}

struct Turn<'a> {
    lane: &'a mut WideLane,
    places: [usize; 3],
    pairs: [u64; 2],
    slots: [&'a Slot; 2],
}

impl Kernel for MergeWide<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let table = self.pairs;
        let mut turns = ArrayVec::<Turn, WIDE_LANES>::new();
        for lane in self.lanes {
            lane.leasts.clear();
            for row in lane.keys.as_chunks().0 {
                lane.leasts.push(simd.min(row));
            }
            lane.leasts.resize(lane.leasts.len().next_multiple_of(ROW), u32::MAX);
            turns.push(Turn { lane, places: [0; 3], pairs: [0; 2], slots: [table.slot(table.bucket(0)); 2] });
        }
        // Each loop waits for what the one before has stored or asked for, by which time it is there.
        while !turns.is_empty() {
            let mut at = 0;
            while let Some(turn) = turns.get_mut(at) {
                match turn.lane.best(simd) {
                    Some(left) => (turn.places[1], at) = (left, at + 1),
                    None => _ = turns.swap_remove(at),
                }
            }
            for turn in &mut turns {
                (turn.places, turn.pairs) = turn.lane.merge_at(turn.places[1]);
            }
            for Turn { pairs, slots, .. } in &mut turns {
                *slots = [table.slot(table.bucket(pairs[0])), table.slot(table.bucket(pairs[1]))];
            }
            for Turn { lane, places, pairs, slots } in &mut turns {
                for side in 0..2 {
                    let (merge, place) = (slots[side].merge_of(pairs[side]), places[side]);
                    (lane.keys[place], lane.nodes[place].result) =
                        (merge.rank << PLACE_BITS | place as u32, merge.result);
                }
            }
            for Turn { lane, places: [previous, left, right], .. } in &mut turns {
                lane.renew_least(simd, *left);
                if *previous / ROW != *right / ROW {
                    lane.renew_least(simd, *previous);
                    lane.renew_least(simd, *right);
                }
            }
        }
    }
}
