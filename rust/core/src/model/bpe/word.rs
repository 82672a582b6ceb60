//! The merge loop, in memory that is reused from word to word.

use super::agenda::{Agenda, Candidate};
use super::merges::Merges;
use super::pairs::NO_MERGE;
use crate::error::Result;
use crate::model::hidden::Hidden;
use crate::runtime::simd::{bits, low_bits};
use crate::runtime::{interrupt, memory};
use crate::stages::sink::Sink;
use crate::text::span::Span;

/// Up to this many symbols, scanning for the lowest rank beats an agenda.
const SHORT: usize = 64;
const NONE: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct Word {
    ids: Vec<u32>,
    lens: Vec<u32>,
    links: Vec<Link>,
    agenda: Agenda,
    skipped: Vec<Candidate>,
    dice: Dice,
}

/// Decides which merges dropout skips.
struct Dice(fastrand::Rng);

impl Default for Dice {
    fn default() -> Self {
        Self(fastrand::Rng::with_seed(0))
    }
}

#[derive(Clone, Copy)]
struct Link {
    previous: u32,
    next: u32,
    /// Of this symbol with the next one.
    rank: u32,
}

impl Word {
    pub fn seed(&mut self, seed: u64) {
        self.dice.0.seed(seed);
    }

    #[inline]
    pub fn reset(&mut self, symbols: usize) -> Result<()> {
        self.ids.clear();
        self.lens.clear();
        self.ids.try_reserve(symbols)?;
        Ok(self.lens.try_reserve(symbols)?)
    }

    #[inline]
    pub fn push(&mut self, id: u32, len: usize) {
        self.ids.push(id);
        self.lens.push(len as u32);
    }

    pub fn merge(&mut self, merges: &Merges, dropout: f32, hidden: Hidden) -> Result<()> {
        if self.ids.len() < 2 {
            Ok(())
        } else if self.ids.len() <= SHORT && dropout == 0.0 && hidden.0.is_none() {
            self.merge_short(merges);
            Ok(())
        } else {
            self.merge_long(merges, dropout, hidden)
        }
    }

    /// Merges a word of these symbols. Gives each token with the indices of those that it covers.
    pub fn merge_symbols(
        &mut self,
        symbols: &[u32],
        merges: &Merges,
    ) -> Result<impl Iterator<Item = (u32, Span)>> {
        self.reset(symbols.len())?;
        symbols.iter().for_each(|&id| self.push(id, 1));
        self.merge(merges, 0.0, Hidden::NONE)?;
        let mut end = 0;
        Ok(self.ids.iter().zip(&self.lens).map(move |(&id, &len)| {
            end += len;
            (id, Span { start: end - len, end })
        }))
    }

    pub fn emit(&self, word_len: usize, sink: &mut Sink) -> Result<()> {
        sink.reserve(self.ids.len())?;
        let mut start = 0;
        for (&id, &len) in self.ids.iter().zip(&self.lens) {
            let span = Span { start, end: start + len };
            sink.push(id, if span.end as usize > word_len { span.pinned() } else { span });
            start += len;
        }
        Ok(())
    }

    /// Symbols stay in place, and a bit mask says which are left.
    #[inline]
    fn merge_short(&mut self, merges: &Merges) {
        let (ids, lens) = (&mut self.ids[..], &mut self.lens[..]);
        let pairs = ids.len() - 1;
        // The position sits below the rank, so the minimum is the leftmost of the best pairs.
        let key = |rank: u32, at: usize| rank << 6 | at as u32;
        let mut keys = [u32::MAX; SHORT];
        for (at, slot) in keys[..pairs].iter_mut().enumerate() {
            *slot = key(merges.rank(ids[at], ids[at + 1]), at);
        }
        let mut alive = low_bits(ids.len());
        loop {
            let best = keys[..pairs].iter().fold(u32::MAX, |best, &key| best.min(key));
            if best >> 6 == NO_MERGE {
                break;
            }
            let left = best as usize % SHORT;
            let after = alive & !1 << left;
            let right = after.trailing_zeros() as usize % SHORT;
            let (before, after) = (alive & low_bits(left), after & (after - 1));
            let id = merges.result(best >> 6, ids[left], ids[right]);
            alive &= !(1 << right);
            ids[left] = id;
            lens[left] += lens[right];
            keys[right] = u32::MAX;
            keys[left] = if after == 0 {
                u32::MAX
            } else {
                key(merges.rank(id, ids[after.trailing_zeros() as usize]), left)
            };
            if before != 0 {
                let previous = before.ilog2() as usize;
                keys[previous] = key(merges.rank(ids[previous], id), previous);
            }
        }
        self.keep(bits(alive));
    }

    /// A linked list and an agenda: n log n for a word of any length.
    fn merge_long(&mut self, merges: &Merges, dropout: f32, hidden: Hidden) -> Result<()> {
        let count = self.ids.len();
        let mut links = std::mem::take(&mut self.links);
        links.clear();
        links.try_reserve(count)?;
        links.extend((0..count).map(|at| Link {
            previous: (at as u32).wrapping_sub(1),
            next: if at + 1 < count { at as u32 + 1 } else { NONE },
            rank: if at + 1 < count { merges.rank(self.ids[at], self.ids[at + 1]) } else { NO_MERGE },
        }));
        self.skipped.clear();
        self.agenda.reset(count, merges.results().len());
        for (link, at) in links.iter().zip(0..).filter(|(link, _)| link.rank != NO_MERGE) {
            self.agenda.push(Candidate::new(link.rank, at))?;
        }

        let mut steps = 0u32;
        // Dropout draws for outdated candidates too.
        while let Some(top) = self.agenda.pop(|it| dropout > 0.0 || links[it.at() as usize].rank == it.rank())
        {
            steps = steps.wrapping_add(1);
            if steps.is_multiple_of(1 << 18) {
                interrupt::check()?;
            }
            if dropout > 0.0 && self.dice.0.f32() < dropout {
                memory::push(&mut self.skipped, top)?;
                continue;
            }
            self.skipped.drain(..).try_for_each(|skipped| self.agenda.push(skipped))?;
            let (rank, left) = (top.rank(), top.at());
            let Link { previous, next: right, rank: current } = links[left as usize];
            let result = || merges.result(rank, self.ids[left as usize], self.ids[right as usize]);
            let Some(id) = hidden.visible((rank == current).then(result)) else { continue };
            let next = links[right as usize].next;
            self.ids[left as usize] = id;
            self.lens[left as usize] += self.lens[right as usize];
            links[right as usize].rank = NO_MERGE;
            links[left as usize] = Link { previous, next, rank: NO_MERGE };
            for (from, to) in
                [(previous, left), (left, next)].into_iter().filter(|&(from, to)| from != NONE && to != NONE)
            {
                let rank = merges.rank(self.ids[from as usize], self.ids[to as usize]);
                links[from as usize].rank = rank;
                links[to as usize].previous = from;
                if rank != NO_MERGE {
                    self.agenda.push(Candidate::new(rank, from))?;
                }
            }
        }
        self.keep(std::iter::successors(Some(0), |&at| {
            Some(links[at].next).filter(|&next| next != NONE).map(|next| next as usize)
        }));
        self.links = links;
        Ok(())
    }

    #[inline]
    fn keep(&mut self, survivors: impl Iterator<Item = usize>) {
        let mut count = 0;
        for at in survivors {
            (self.ids[count], self.lens[count]) = (self.ids[at], self.lens[at]);
            count += 1;
        }
        self.ids.truncate(count);
        self.lens.truncate(count);
    }
}
