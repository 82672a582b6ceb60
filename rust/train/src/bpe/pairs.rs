//! Where each pair occurs, so that a merge touches only its occurrences and their neighbours.
//!
//! A cell names the pair that it starts, so a neighbour's count is found without hashing. A pair that a merge
//! makes is never more frequent than the one that it replaces. So pairs below a floor are not followed at all,
//! and when none above it is left, everything is counted again under a lower one. The floor also keeps
//! the list of occurrences within the memory that merging has freed, so a genome starts with only its best pairs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::HashMap;
use tokenmill_core::runtime::{interrupt, memory, prefetch};
use tokenmill_core::{Error, Result};

use super::cells::{Cell, Cells};
use super::vocabulary::{Priority, Vocabulary};

/// How many occurrences ahead their cells are asked for.
const AHEAD: usize = 12;
/// Occurrences between two looks at memory and at the interrupt.
const ROUND: usize = 1 << 12;
/// Up to this many tokens, pairs are counted in a square table.
const DENSE_TOKENS: usize = 1 << 11;
const THRIFTY_TOKENS: usize = 640;
const NOT_FOLLOWED: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Pair {
    tokens: [u32; 2],
    count: u64,
    /// Its range of [`Pairs::positions`], some of which may have become other pairs since.
    start: u32,
    len: u32,
    /// The pairs that it turns into when its left or right token merges. Only those of this merge count.
    heirs: [u32; 2],
}

impl Pair {
    fn new(tokens: [u32; 2]) -> Self {
        Self { tokens, count: 0, start: 0, len: 0, heirs: [0; 2] }
    }
}

pub(super) struct Pairs {
    text: Cells,
    pairs: Vec<Pair>,
    /// Rising within each pair.
    positions: Vec<u32>,
    /// A priority here may be outdated, and is then too high.
    queue: BinaryHeap<(Priority, u32)>,
    floor: u64,
    /// For the cells and the positions together.
    budget: usize,
    most_positions: usize,
    /// Where the last merge has put new pairs, and the index that each of those pairs keeps.
    changed: Vec<u32>,
    kept: Vec<(u32, u32)>,
}

impl Pairs {
    /// So many positions are always allowed.
    pub fn new(text: Cells, vocabulary: &Vocabulary, least_positions: usize) -> Result<Self> {
        let budget = text.len + least_positions.max(text.len / 4);
        let (pairs, positions, queue, changed, kept) = Default::default();
        let mut pairs =
            Self { text, pairs, positions, queue, floor: 1, budget, most_positions: 0, changed, kept };
        pairs.count(vocabulary).map(|()| pairs)
    }

    /// Merges the best pair. False if there is none.
    pub fn merge_best(&mut self, vocabulary: &mut Vocabulary) -> Result<bool> {
        let least = vocabulary.options.min_frequency.max(1);
        let (best, index) = loop {
            match self.pop(vocabulary) {
                None if self.floor > least => self.recount(vocabulary)?,
                Some((best, index)) if best.weight >= least => break (best, index),
                _ => return Ok(false),
            }
        };
        let (merged, is_known) = vocabulary.merge(best.pair.0)?;
        let first_new = self.pairs.len();
        self.replace(index, merged)?;
        // Pairs of a token that words held already would be listed twice.
        let most = if is_thrifty(vocabulary) { self.most_positions } else { usize::MAX };
        if is_known || self.positions.len() > most.min(self.text.len * 3 / 2 + (1 << 24)) {
            self.recount(vocabulary)?;
        } else {
            let changed = std::mem::take(&mut self.changed);
            self.follow(first_new, changed.iter().map(|&at| at as usize), vocabulary)?;
            self.changed = changed;
        }
        Ok(true)
    }

    fn pop(&mut self, vocabulary: &Vocabulary) -> Option<(Priority, u32)> {
        loop {
            let (listed, index) = self.queue.pop()?;
            let Pair { tokens, count, .. } = self.pairs[index as usize];
            match vocabulary.priority(tokens, count).filter(|now| now.weight >= self.floor) {
                Some(now) if now != listed => self.queue.push((now, index)),
                Some(now) if !vocabulary.is_banned(tokens) => return Some((now, index)),
                _ => {}
            }
        }
    }

    fn replace(&mut self, index: u32, merged: u32) -> Result<()> {
        let Self { text, pairs, positions, changed, .. } = self;
        let Pair { start, len, .. } = pairs[index as usize];
        let (positions, first_new) = (&positions[start as usize..][..len as usize], pairs.len() as u32);
        changed.clear();
        positions.iter().take(AHEAD).for_each(|&at| prefetch(&text.cells[at as usize]));
        for (step, &at) in positions.iter().enumerate() {
            if step % ROUND == 0 {
                let round = ROUND.min(positions.len());
                pairs.try_reserve(2 * round).and(changed.try_reserve(2 * round))?;
                interrupt::tick(round)?;
            }
            prefetch(&text.cells[positions[(step + AHEAD).min(positions.len() - 1)] as usize]);
            let (weight, cells, at) = (text.weight(at as usize), &mut *text.cells, at as usize);
            if cells[at] != Cell::pair(index) {
                continue;
            }
            let (before, right) = (at - cells[at - 1].stride(), at + cells[at + 1].stride());
            let end = right + cells[right + 1].stride();
            let mut inherit = |old: u32, side: usize| inherit(pairs, old, side, merged, first_new, weight);
            if let Some(old) = cells[before].as_pair() {
                cells[before] = inherit(old, 1);
                changed.extend((old < first_new).then_some(before as u32));
            }
            cells[at] = cells[right].as_pair().map_or(Cell::token(merged), |old| inherit(old, 0));
            changed.push(at as u32);
            [at + 1, right, end - 1].into_iter().for_each(|inside| cells[inside] = Cell::skip(end - at));
        }
        pairs[index as usize].count = 0;
        Ok(())
    }

    fn recount(&mut self, vocabulary: &Vocabulary) -> Result<()> {
        self.text.compact(|pair| self.pairs[pair as usize].tokens[0])?;
        self.count(vocabulary)
    }

    /// Finds all pairs anew, in cells that are tokens and gaps.
    fn count(&mut self, vocabulary: &Vocabulary) -> Result<()> {
        let Self { text, pairs, .. } = self;
        let side = if vocabulary.len() <= DENSE_TOKENS { vocabulary.len() } else { 0 };
        // Each holds an index plus one.
        let (mut dense, mut sparse) = (memory::zeroed::<u32>(side * side)?, HashMap::<u64, u32>::new());
        pairs.clear();
        for at in 0..text.len {
            if at % ROUND == 0 {
                pairs.try_reserve(ROUND)?;
                sparse.try_reserve(if side == 0 { ROUND } else { 0 }).map_err(|_| Error::OutOfMemory)?;
                interrupt::tick(ROUND)?;
            }
            let (Some(left), Some(right)) = (text.cells[at].as_token(), text.cells[at + 1].as_token()) else {
                continue;
            };
            let known = match side {
                0 => sparse.entry(u64::from(left) << 32 | u64::from(right)).or_default(),
                _ => &mut dense[left as usize * side + right as usize],
            };
            if *known == 0 {
                pairs.push(Pair::new([left, right]));
                *known = pairs.len() as u32;
            }
            let pair = &mut pairs[*known as usize - 1];
            (pair.count, pair.len) = (pair.count + text.weight(at), pair.len + 1);
            text.cells[at] = Cell::pair(*known - 1);
        }
        let room = self.budget - self.text.len;
        self.floor = self.next_floor(vocabulary)?.max(if is_thrifty(vocabulary) {
            self.floor_within(room * 3 / 4, vocabulary)?
        } else {
            0
        });
        self.queue.clear();
        self.positions.clear();
        self.follow(0, 0..self.text.len, vocabulary)?;
        self.most_positions = room.max(self.positions.len() * 4 / 3);
        Ok(())
    }

    /// The floor under which about so many positions are followed, and at least those of the best pair.
    fn floor_within(&self, positions: usize, vocabulary: &Vocabulary) -> Result<u64> {
        if self.text.len <= positions {
            return Ok(0);
        }
        let may_merge = |pair: &&Pair| vocabulary.priority(pair.tokens, pair.count).is_some();
        let mut pairs = memory::collect(self.pairs.iter().filter(may_merge))?;
        pairs.sort_unstable_by_key(|pair| Reverse(pair.count));
        let mut taken = 0;
        // Those must be used up while counting again is still cheap.
        let last = pairs.iter().take(THRIFTY_TOKENS - vocabulary.len()).find(|pair| {
            taken += pair.len as usize;
            taken > positions && !vocabulary.is_banned(pair.tokens)
        });
        Ok(last.map_or(0, |pair| pair.count))
    }

    /// A guess at a count that the remaining merges will stay above. It decides only how often to count.
    fn next_floor(&self, vocabulary: &Vocabulary) -> Result<u64> {
        if !vocabulary.options.old_merges.is_empty() {
            return Ok(1);
        }
        let allowed = self.pairs.iter().filter(|pair| !vocabulary.is_banned(pair.tokens));
        let mut counts = memory::collect(
            allowed.filter_map(|pair| vocabulary.priority(pair.tokens, pair.count)).map(|it| it.weight),
        )?;
        // The pairs of a few tokens say little about the later ones.
        let floor = match counts.len().checked_sub(vocabulary.room() + 1) {
            Some(rank) => *counts.select_nth_unstable(rank).1 / if is_thrifty(vocabulary) { 16 } else { 4 },
            None => counts.iter().max().map_or(0, |best| best / vocabulary.room() as u64),
        };
        Ok(floor.max(vocabulary.options.min_frequency).max(1))
    }

    /// Lists and queues the pairs from `first_new` on, which stand once each among `places`, and forgets those below the floor.
    fn follow(
        &mut self,
        first_new: usize,
        places: impl Iterator<Item = usize>,
        vocabulary: &Vocabulary,
    ) -> Result<()> {
        let Self { text, pairs, positions, queue, kept, .. } = self;
        let (mut len, mut end) = (first_new, positions.len());
        kept.clear();
        kept.try_reserve(pairs.len() - first_new).and(queue.try_reserve(pairs.len() - first_new))?;
        for index in first_new..pairs.len() {
            let Pair { tokens, count, len: room, .. } = pairs[index];
            match (count >= self.floor).then(|| vocabulary.priority(tokens, count)).flatten() {
                Some(priority) => {
                    pairs[len] = Pair { count, start: end as u32, ..Pair::new(tokens) };
                    queue.push((priority, len as u32));
                    kept.push((len as u32, tokens[0]));
                    (len, end) = (len + 1, end + room as usize);
                }
                None => kept.push((NOT_FOLLOWED, tokens[0])),
            }
        }
        pairs.truncate(len);
        positions.try_reserve(end - positions.len())?;
        positions.resize(end, 0);
        let cells = &mut *text.cells;
        for (step, at) in places.enumerate() {
            if step % (ROUND << 8) == ROUND {
                interrupt::check()?;
            }
            let Some(new) = cells[at].as_pair() else { continue };
            cells[at] = match kept[new as usize - first_new] {
                (NOT_FOLLOWED, left) => Cell::token(left),
                (index, _) => {
                    let pair = &mut pairs[index as usize];
                    (positions[(pair.start + pair.len) as usize], pair.len) = (at as u32, pair.len + 1);
                    Cell::pair(index)
                }
            };
        }
        Ok(())
    }
}

/// With many tokens, counting again takes more memory than it frees. An old merge goes first whatever its count.
fn is_thrifty(vocabulary: &Vocabulary) -> bool {
    vocabulary.len() <= THRIFTY_TOKENS && vocabulary.options.old_merges.is_empty()
}

/// Moves an occurrence from the pair `old` to the one that has `merged` on the given side.
#[inline(always)]
fn inherit(pairs: &mut Vec<Pair>, old: u32, side: usize, merged: u32, first_new: u32, weight: u64) -> Cell {
    let Pair { mut tokens, heirs, .. } = pairs[old as usize];
    tokens[side] = merged;
    let mut heir = heirs[side];
    if heir < first_new || pairs.get(heir as usize).is_none_or(|pair| pair.tokens != tokens) {
        heir = pairs.len() as u32;
        pairs.push(Pair::new(tokens));
    }
    let old = &mut pairs[old as usize];
    (old.count, old.heirs[side]) = (old.count - weight, heir);
    let new = &mut pairs[heir as usize];
    (new.count, new.len) = (new.count + weight, new.len + 1);
    Cell::pair(heir)
}
