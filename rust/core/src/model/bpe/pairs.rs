//! A table from pairs of ids to merges, in which a look-up reads one entry and never branches.
//!
//! It is a perfect hash. A pair's bucket holds a pilot, chosen at load so that the pairs of all buckets
//! land on different slots. The bucket also holds a small Bloom filter, which sends most absent pairs to
//! one empty slot that stays in the CPU's cache.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};

use crate::error::Result;
use crate::runtime::pages::Pages;
use crate::runtime::simd::prefetch;

/// Leaves room below a rank for a position in a short word.
pub(crate) const NO_MERGE: u32 = u32::MAX >> 6;
const PAIRS_PER_BUCKET: usize = 3;
const PILOT_BITS: u32 = 10;
const ODD: [u64; 2] = [0x9E37_79B9_7F4A_7C15, 0xD6E8_FEB8_6659_FD93];

/// Three of the bits above the pilot, for each value of a byte of the hash.
static FILTER_MASKS: [u32; 256] = {
    let (mut masks, mut state, mut at) = ([0u32; 256], 1u64, 0);
    while at < 256 {
        state = state.wrapping_mul(ODD[0]).wrapping_add(ODD[1]);
        masks[at] |= 1 << (PILOT_BITS + (state >> 32) as u32 % (32 - PILOT_BITS));
        at += (masks[at].count_ones() == 3) as usize;
    }
    masks
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Merge {
    pub rank: u32,
    pub result: u32,
}

impl Merge {
    pub const NONE: Self = Self { rank: NO_MERGE, result: 0 };
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Slot {
    pair: u64,
    merge: Merge,
}

impl Slot {
    #[inline(always)]
    pub fn merge_of(&self, pair: u64) -> Merge {
        Merge { rank: select_unpredictable(self.pair == pair, self.merge.rank, NO_MERGE), ..self.merge }
    }
}

#[inline(always)]
pub(crate) fn pair(left: u32, right: u32) -> u64 {
    u64::from(left) << 32 | u64::from(right)
}

#[derive(Clone, Copy)]
pub(crate) struct Bucket<'a> {
    hash: u64,
    word: &'a u32,
}

pub(crate) struct Pairs {
    buckets: Vec<u32>,
    /// The first is always empty.
    slots: Pages<Slot>,
    seed: u64,
}

impl Pairs {
    /// Of equal pairs, the last counts.
    pub fn new(pairs: &[u64], merges: impl Iterator<Item = Merge> + Clone) -> Result<Self> {
        let mut slots = pairs.len() + pairs.len() / 4 + 16;
        loop {
            if let Some(table) = Self::try_build(pairs, merges.clone(), Pages::zeroed(slots)?) {
                return Ok(table);
            }
            slots += slots / 8;
        }
    }

    fn try_build(pairs: &[u64], merges: impl Iterator<Item = Merge>, room: Pages<Slot>) -> Option<Self> {
        let slots = room.len();
        let seed = foldhash::fast::RandomState::default().hash_one(slots);
        let mut buckets = vec![0; pairs.len() / PAIRS_PER_BUCKET + 1];
        let hashed = || pairs.iter().zip(0u32..).map(|(&pair, rank)| (hash(pair, seed), rank));
        let (mut members, bounds) = group(hashed, buckets.len(), |&(hash, _)| scale(hash, buckets.len()));
        // Large buckets go first, while there is still room.
        let by_size =
            |&bucket: &u32| 15 - (bounds[bucket as usize + 1] - bounds[bucket as usize]).min(15) as usize;
        let (order, _) = group(|| 0..buckets.len() as u32, 16, by_size);

        let (mut taken, mut found) = (vec![false; slots], Vec::new());
        for bucket in order.into_iter().map(|bucket| bucket as usize) {
            let members = &mut members[bounds[bucket] as usize..bounds[bucket + 1] as usize];
            members.sort_unstable();
            let hashes = || members.chunk_by(|a, b| a.0 == b.0).map(|equal| equal[0].0);
            let filter = hashes().fold(0, |filter, hash| filter | filter_mask(hash));
            let fits = |&word: &u32| {
                found.clear();
                let mut claim =
                    |slot: usize| !std::mem::replace(&mut taken[slot], true) && (found.push(slot), true).1;
                let fits = hashes().all(|hash| claim(slot_of(hash, word, slots)));
                found.iter().for_each(|&slot| taken[slot] = fits);
                fits
            };
            buckets[bucket] = (0..1 << PILOT_BITS).map(|pilot| filter | pilot).find(fits)?;
        }

        let mut table = Self { buckets, slots: room, seed };
        table.slots.fill(Slot { pair: 0, merge: Merge::NONE });
        for (&pair, merge) in pairs.iter().zip(merges) {
            let slot = table.index_in(table.bucket(pair));
            table.slots[slot] = Slot { pair, merge };
        }
        Some(table)
    }

    /// The first of a look-up's three steps. Each starts fetching what the next one reads.
    #[inline(always)]
    pub fn bucket(&self, pair: u64) -> Bucket<'_> {
        let hash = hash(pair, self.seed);
        let word = &self.buckets[scale(hash, self.buckets.len())];
        prefetch(word);
        Bucket { hash, word }
    }

    /// The only place where the pair can be.
    #[inline(always)]
    pub fn slot(&self, bucket: Bucket) -> &Slot {
        let slot = &self.slots[self.index_in(bucket)];
        prefetch(slot);
        slot
    }

    #[inline(always)]
    fn index_in(&self, Bucket { hash, word }: Bucket) -> usize {
        let slot = slot_of(hash, *word, self.slots.len());
        select_unpredictable(word & filter_mask(hash) == filter_mask(hash), slot, 0)
    }

    #[inline(always)]
    pub fn get(&self, left: u32, right: u32) -> Merge {
        self.slot(self.bucket(pair(left, right))).merge_of(pair(left, right))
    }
}

/// Different pairs get different hashes.
#[inline(always)]
fn hash(pair: u64, seed: u64) -> u64 {
    (pair ^ seed).wrapping_mul(ODD[0])
}

/// `len` is below 2^32.
#[inline(always)]
fn scale(hash: u64, len: usize) -> usize {
    (((hash >> 32) * len as u64) >> 32) as usize
}

#[inline(always)]
fn filter_mask(hash: u64) -> u32 {
    FILTER_MASKS[usize::from((hash >> 32) as u8)]
}

#[inline(always)]
fn slot_of(hash: u64, word: u32, slots: usize) -> usize {
    1 + scale((hash ^ u64::from(word)).wrapping_mul(ODD[1]), slots - 1)
}

/// A counting sort: the items in order of their keys, and where each key starts.
fn group<T: Copy + Default, I: Iterator<Item = T>>(
    items: impl Fn() -> I,
    keys: usize,
    key: impl Fn(&T) -> usize,
) -> (Vec<T>, Vec<u32>) {
    let mut bounds = vec![0u32; keys + 1];
    items().for_each(|item| bounds[key(&item)] += 1);
    (1..=keys).for_each(|at| bounds[at] += bounds[at - 1]);
    let mut sorted = vec![T::default(); bounds[keys] as usize];
    for item in items() {
        let end = &mut bounds[key(&item)];
        *end -= 1;
        sorted[*end as usize] = item;
    }
    (sorted, bounds)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn finds_what_a_map_finds() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (count, ids) in [(0, 4), (1, 1), (50, 4), (300, 40), (20_000, 300)] {
            let pairs: Vec<_> = (0..count).map(|_| pair(rng.u32(..ids), rng.u32(..ids))).collect();
            let results: Vec<_> = (0..count).map(|_| rng.u32(..)).collect();
            let merges = results.iter().zip(0..).map(|(&result, rank)| Merge { rank, result });
            let (table, map) =
                (Pairs::new(&pairs, merges).unwrap(), HashMap::<_, _>::from_iter(pairs.iter().zip(0..)));
            for (left, right) in (0..ids).flat_map(|left| (0..ids).map(move |right| (left, right))) {
                let Merge { rank, result } = table.get(left, right);
                assert_eq!(rank, map.get(&pair(left, right)).copied().unwrap_or(NO_MERGE));
                assert!(rank == NO_MERGE || result == results[rank as usize]);
            }
        }
    }
}
