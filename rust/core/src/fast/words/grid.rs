//! The merges of a small vocabulary, found by adding two numbers. It takes a quarter of the work of hashing.
//!
//! The square table of all pairs is nearly empty, so its rows are laid over each other, each shifted to where it fits.

use std::cmp::Reverse;
use std::hint::select_unpredictable;

use bytemuck::Zeroable;

use crate::model::bpe::{Merge, Merges, NO_MERGE};

/// With more, the slots would not stay in the CPU's cache.
const MOST_IDS: usize = 1 << 14;
const SLOTS: usize = 1 << 17;

#[derive(Clone, Copy, Zeroable)]
struct Slot {
    /// Two more than the left id, so that neither a free slot nor the lack of a symbol has it.
    row: u32,
    rank: u16,
    result: u16,
}

pub(super) struct Grid {
    /// By left id.
    shifts: Box<[u32; 2 * MOST_IDS]>,
    slots: Box<[Slot; SLOTS]>,
}

impl Grid {
    /// `largest_id` is that of the whole vocabulary.
    pub fn new(merges: &Merges, largest_id: u32) -> Option<Self> {
        if largest_id as usize >= MOST_IDS || merges.results().len() > u16::MAX.into() {
            return None;
        }
        let mut pairs: Vec<_> = merges.pairs().collect();
        pairs.sort_unstable();
        let mut rows: Vec<_> = pairs.chunk_by(|a, b| a[0] == b[0]).collect();
        rows.sort_unstable_by_key(|row| Reverse(row.len()));
        let mut grid = Self { shifts: bytemuck::zeroed_box(), slots: bytemuck::zeroed_box() };
        for rows in rows.chunk_by(|a, b| a.len().ilog2() == b.len().ilog2()) {
            // Where one row has not fitted, those of its size are not tried.
            let mut shifts = 0..SLOTS - 2 * MOST_IDS;
            for row in rows {
                let shift = shifts.find(|shift| {
                    row.iter().all(|&[_, right]| grid.slots[shift + right as usize].row == 0)
                })?;
                for &[left, right] in *row {
                    let Merge { rank, result } = merges.table.get(left, right);
                    grid.shifts[left as usize] = shift as u32;
                    grid.slots[shift + right as usize] =
                        Slot { row: left + 2, rank: rank as u16, result: result as u16 };
                }
            }
        }
        Some(grid)
    }

    #[inline(always)]
    pub fn get(&self, left: u32, right: u32) -> Merge {
        let [row, column] = [left, right].map(|id| id as usize % (2 * MOST_IDS));
        let slot = self.slots[(self.shifts[row] as usize + column) % SLOTS];
        let rank = select_unpredictable(slot.row == left.wrapping_add(2), slot.rank.into(), NO_MERGE);
        Merge { rank, result: slot.result.into() }
    }
}
