//! All words in one array, with a cell for each character.

use std::cmp::Reverse;

use bytemuck::{Pod, Zeroable};
use tokenmill_core::runtime::pages::Pages;
use tokenmill_core::runtime::{interrupt, memory};
use tokenmill_core::{Error, Result};

use super::vocabulary::{UNKNOWN, Vocabulary};
use crate::room;
use crate::tally::Tally;

/// The cells of a block belong to words of one count.
const BLOCK: usize = 64;
const VALUE_BITS: u32 = 30;

/// A symbol starts with a token or a pair. If it is longer, its second cell and its last are skips.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Cell(u32);

impl Cell {
    /// Stands before and after each word.
    pub const GAP: Self = Self(0);

    /// A symbol whose pair with the next is not followed.
    pub fn token(id: u32) -> Self {
        Self(1 << VALUE_BITS | id)
    }

    /// The left symbol of the pair with this index.
    pub fn pair(index: u32) -> Self {
        Self(2 << VALUE_BITS | index)
    }

    /// Inside a symbol of this many cells.
    pub fn skip(len: usize) -> Self {
        Self(3 << VALUE_BITS | len as u32)
    }

    #[inline(always)]
    fn value_if(self, tag: u32) -> Option<u32> {
        (self.0 >> VALUE_BITS == tag).then_some(self.0 % (1 << VALUE_BITS))
    }

    pub fn as_token(self) -> Option<u32> {
        self.value_if(1)
    }

    pub fn as_pair(self) -> Option<u32> {
        self.value_if(2)
    }

    /// The length of the symbol next to which, or at the end of which, this cell stands.
    #[inline(always)]
    pub fn stride(self) -> usize {
        self.value_if(3).unwrap_or(1) as usize
    }
}

pub(super) struct Cells {
    pub cells: Pages<Cell>,
    pub len: usize,
    /// The count of the words in each block.
    weights: Vec<u64>,
}

impl Cells {
    pub fn new(words: &Tally, vocabulary: &Vocabulary) -> Result<Self> {
        let mut words = memory::collect(words.iter().filter(|(word, _)| vocabulary.needs(word)))?;
        words.sort_unstable_by_key(|&(_, count)| Reverse(count));
        let groups = || words.chunk_by(|a, b| a.1 == b.1);
        let cells_of =
            |group: &[(&str, u64)]| group.iter().map(|(word, _)| word.chars().count() + 1).sum::<usize>();
        let room = groups().map(|group| (cells_of(group) + 1).next_multiple_of(BLOCK)).sum::<usize>() + BLOCK;
        if room >= 1 << VALUE_BITS {
            return Err(Error::Encode(
                "the distinct words have more than the limit of 2^30 characters; train on a sample".into(),
            ));
        }
        room::require(size_of::<Cell>() * (room + room / 4))?;
        let (mut cells, mut weights, mut len) =
            (Pages::zeroed(room)?, memory::with_capacity(room / BLOCK)?, 0);
        let slots = &mut *cells;
        for group in groups() {
            for (word, _) in group {
                for id in vocabulary.spell(word) {
                    len += 1;
                    slots[len] = if id == UNKNOWN { Cell::GAP } else { Cell::token(id) };
                }
                len += 1;
                interrupt::tick(word.len())?;
            }
            len = (len + 1).next_multiple_of(BLOCK);
            weights.resize(len / BLOCK, group[0].1);
        }
        Ok(Self { cells, len, weights })
    }

    #[inline(always)]
    pub fn weight(&self, at: usize) -> u64 {
        self.weights[at / BLOCK]
    }

    /// Leaves one cell for each symbol, a token. `left_of` gives the left token of a pair.
    pub fn compact(&mut self, left_of: impl Fn(u32) -> u32) -> Result<()> {
        let (cells, mut weights) = (&mut *self.cells, memory::with_capacity(self.weights.len())?);
        let (mut from, mut to, mut end) = (0, 0, 0);
        for group in self.weights.chunk_by(|a, b| a == b) {
            end += group.len() * BLOCK;
            while from < end {
                let (cell, next) = (cells[from], from + cells[from + 1].stride());
                cells[to] = cell.as_pair().map_or(cell, |pair| Cell::token(left_of(pair)));
                // A word of one symbol has nothing more to give, and one gap is enough.
                let is_alone = to % BLOCK > 0
                    && cells[to - 1] == Cell::GAP
                    && (cell == Cell::GAP || cells[next] == Cell::GAP);
                (from, to) = (next, to + usize::from(!is_alone));
                if from % (1 << 20) == 0 {
                    interrupt::check()?;
                }
            }
            let padded = to.next_multiple_of(BLOCK);
            cells[to..padded].fill(Cell::GAP);
            to = padded;
            weights.resize(to / BLOCK, group[0]);
        }
        cells[to] = Cell::GAP;
        (self.len, self.weights) = (to, weights);
        self.cells.release_from(to + BLOCK);
        Ok(())
    }
}
