//! The merges that a long word has yet to try, lowest rank and leftmost first.
//!
//! One heap of them all would miss the CPU's cache at every level. So they wait unsorted in bins of
//! ranks, and a bin is sorted when its turn comes. Only those that arrive after that need the heap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::error::Result;

const SYMBOLS_PER_BIN: usize = 16;
const MOST_BINS: usize = 1 << 12;

/// A rank above a position, so that integers sort as candidates do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate(u64);

impl Candidate {
    pub fn new(rank: u32, at: u32) -> Self {
        Self(u64::from(rank) << 32 | u64::from(at))
    }

    pub fn rank(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub fn at(self) -> u32 {
        self.0 as u32
    }
}

#[derive(Default)]
pub(super) struct Agenda {
    bins: Vec<Vec<Candidate>>,
    /// From a rank to its bin.
    shift: u32,
    /// How many bins have had their turn.
    opened: usize,
    /// How many of the last one's candidates were taken.
    taken: usize,
    late: BinaryHeap<Reverse<Candidate>>,
    /// The bins that this word uses.
    used: usize,
}

impl Agenda {
    pub fn reset(&mut self, symbols: usize, ranks: usize) {
        self.bins[..self.used].iter_mut().for_each(recycle);
        let wanted = (symbols / SYMBOLS_PER_BIN).clamp(1, MOST_BINS);
        self.shift = ranks.div_ceil(wanted).next_power_of_two().ilog2();
        self.used = (ranks >> self.shift) + 1;
        self.bins.resize_with(self.used.max(self.bins.len()), Vec::new);
        self.late.clear();
        (self.opened, self.taken) = (0, 0);
    }

    #[inline]
    pub fn push(&mut self, candidate: Candidate) -> Result<()> {
        let bin = (candidate.rank() >> self.shift) as usize;
        if bin < self.opened {
            self.late.try_reserve(1)?;
            self.late.push(Reverse(candidate));
        } else {
            self.bins[bin].try_reserve(1)?;
            self.bins[bin].push(candidate);
        }
        Ok(())
    }

    /// `is_live` may rule out a candidate ahead of its turn, which saves sorting it.
    #[inline]
    pub fn pop(&mut self, is_live: impl Fn(&Candidate) -> bool) -> Option<Candidate> {
        loop {
            let open = self.opened.checked_sub(1).map(|bin| &mut self.bins[bin]);
            match (open.as_ref().and_then(|bin| bin.get(self.taken).copied()), self.late.peek()) {
                (Some(next), late) if late.is_none_or(|late| next <= late.0) => {
                    self.taken += 1;
                    return Some(next);
                }
                (_, Some(_)) => return self.late.pop().map(|late| late.0),
                _ => open.into_iter().for_each(recycle),
            }
            let next = self.bins[..self.used].get_mut(self.opened)?;
            next.retain(&is_live);
            next.sort_unstable();
            (self.opened, self.taken) = (self.opened + 1, 0);
        }
    }
}

/// Keeps the room that usual words need, but not that of a huge one.
fn recycle(bin: &mut Vec<Candidate>) {
    bin.clear();
    bin.shrink_to(256 * SYMBOLS_PER_BIN);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_order_of_a_heap() {
        let (mut rng, mut agenda) = (fastrand::Rng::with_seed(0), Agenda::default());
        for _ in 0..300 {
            let ranks = 1 << rng.u32(..20);
            agenda.reset(1 << rng.u32(..18), ranks as usize);
            let mut heap = BinaryHeap::new();
            for step in 0..rng.u32(..1000) {
                if step < 100 || rng.u8(..3) == 0 {
                    let candidate = Candidate::new(rng.u32(..ranks), rng.u32(..50));
                    agenda.push(candidate).unwrap();
                    heap.push(Reverse(candidate));
                } else {
                    assert_eq!(agenda.pop(|_| true), heap.pop().map(|top| top.0));
                }
            }
        }
    }
}
