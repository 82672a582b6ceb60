//! Every token that occurs in some words, in order of their starts.
//!
//! A walk down the trie from each character would wait for memory and guess wrong where it ends. Here a block of
//! walks takes one step each in turn, so their waits overlap, and those that end are dropped without a branch.

use std::collections::VecDeque;
use std::hint::select_unpredictable;
use std::ops::Range;

use super::hidden::Hidden;
use super::trie::{Child, Trie};
use crate::error::Result;
use crate::runtime::interrupt;
use crate::runtime::simd::prefetch;

/// Stands for a character that is no token.
pub(super) const UNCOVERED: u32 = u32::MAX;
const BLOCK: usize = 256;
/// Follows each word. It is a surrogate, and so no character.
const END: u32 = 0xD800;

#[derive(Clone, Copy, Default)]
pub(super) struct Match {
    /// In bytes of its word.
    pub start: u32,
    pub end: u32,
    pub id: u32,
}

#[derive(Clone, Copy)]
struct Letter {
    code: u32,
    /// In bytes of its word.
    start: u32,
}

#[derive(Clone, Copy, Default)]
struct Walk {
    next: Child,
    /// Its first letter in the block.
    first: u32,
}

#[derive(Default)]
pub(crate) struct Matches {
    letters: Vec<Letter>,
    /// Where each word that is yet to be read ends among them.
    word_ends: VecDeque<usize>,
    /// The letters whose matches have been read, and those of the block.
    read: usize,
    block: Range<usize>,
    walks: Vec<Walk>,
    /// As they are found, each with its first letter. Then in order, with where those of each letter begin.
    found: Vec<(u32, Match)>,
    sorted: Vec<Match>,
    bounds: Vec<u32>,
}

impl Matches {
    pub fn clear(&mut self) {
        self.letters.clear();
        self.word_ends.clear();
        (self.read, self.block) = (0, 0..0);
    }

    /// Adds a word, in which `space` stands for each space.
    #[inline]
    pub fn push(&mut self, word: &str, space: char) -> Result<()> {
        self.letters.try_reserve(word.len() + 1).and(self.word_ends.try_reserve(1))?;
        self.letters.extend(word.char_indices().map(|(at, c)| Letter {
            code: select_unpredictable(c == ' ', space, c).into(),
            start: at as u32,
        }));
        self.letters.push(Letter { code: END, start: word.len() as u32 });
        self.word_ends.push_back(self.letters.len());
        Ok(())
    }

    /// Hands over the matches of the next word, some at a time. Each character has at least one. The
    /// `scores` of their ids are fetched ahead.
    #[inline]
    pub(super) fn read<S>(
        &mut self,
        trie: &Trie,
        hidden: Hidden,
        scores: &[S],
        mut visit: impl FnMut(&[Match]) -> Result<()>,
    ) -> Result<()> {
        let end = self.word_ends.pop_front().unwrap_or(0);
        while self.read < end {
            if self.read == self.block.end {
                let count = self.find(trie, hidden)?;
                self.sorted[..count]
                    .iter()
                    .for_each(|it| prefetch(scores.as_ptr().wrapping_add(it.id as usize)));
            }
            let until = end.min(self.block.end);
            let [from, to] = [self.read, until].map(|at| self.bounds[at - self.block.start] as usize);
            visit(&self.sorted[from..to])?;
            self.read = until;
        }
        Ok(())
    }

    #[inline(never)]
    fn find(&mut self, trie: &Trie, hidden: Hidden) -> Result<usize> {
        self.block = self.read..self.letters.len().min(self.read + BLOCK);
        self.walks.resize(BLOCK, Walk::default());
        self.bounds.clear();
        self.bounds.resize(self.block.len() + 2, 0);
        let (mut walking, mut count) = self.step::<true>(trie, hidden, 1, self.block.len(), 0)?;
        for depth in 2.. {
            if walking == 0 {
                break;
            }
            self.walks[..walking].iter().for_each(|walk| trie.fetch(walk.next));
            (walking, count) = self.step::<false>(trie, hidden, depth, walking, count)?;
        }
        let Self { found, sorted, bounds, .. } = self;
        bounds.iter_mut().fold(0, |sum, bound| {
            *bound += sum;
            *bound
        });
        sorted.try_reserve(count.saturating_sub(sorted.len()))?;
        sorted.resize(count.max(sorted.len()), Match::default());
        for &(first, found) in &found[..count] {
            let place = &mut bounds[first as usize + 1];
            (sorted[*place as usize], *place) = (found, *place + 1);
        }
        interrupt::tick(count).map(|()| count)
    }

    /// Takes each walk to its letter number `depth`. Gives the new numbers of walks and of matches.
    #[inline(never)]
    fn step<const FIRST: bool>(
        &mut self,
        trie: &Trie,
        hidden: Hidden,
        depth: usize,
        walking: usize,
        mut count: usize,
    ) -> Result<(usize, usize)> {
        if self.found.len() < count + walking {
            self.found.try_reserve(walking)?;
            self.found.resize(count + walking, Default::default());
        }
        let (letters, walks) = (&self.letters[self.block.start..], &mut self.walks[..walking]);
        let (found, tallies, mut kept) = (&mut self.found[..], &mut self.bounds[2..], 0);
        for at in 0..walking {
            let first = if FIRST { at } else { walks[at].first as usize };
            let Letter { code, start } = letters[first];
            let node = if FIRST { trie.first(code) } else { trie.child(walks[at].next) };
            let (id, next) = (hidden.visible(node.value()), letters[(first + depth).min(letters.len() - 1)]);
            let is_match = if FIRST { code != END } else { id.is_some() };
            found[count] = (first as u32, Match { start, end: next.start, id: id.unwrap_or(UNCOVERED) });
            tallies[first] += u32::from(is_match);
            count += usize::from(is_match);
            walks[kept] = Walk { next: trie.ask(node, next.code), first: first as u32 };
            kept += usize::from(node.may_have_child(next.code) & (next.code != END));
        }
        Ok((kept, count))
    }
}
