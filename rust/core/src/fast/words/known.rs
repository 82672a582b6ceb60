//! The cached path: one loop that copies the cells of each piece from the table straight to the output.
//!
//! It is bound by reads that miss the CPU's cache, so each entry is fetched well before its turn.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ops::Range;

use super::entry::{Entry, INLINE_CELLS, Key};
use super::table::{Probe, Stored, Table};
use crate::error::Result;
use crate::runtime::memory;
use crate::runtime::simd::prefetch;
use crate::text::span::{Bounds, Span};

/// How many pieces pass between the fetch of an entry and its use.
const AHEAD: usize = 64;

/// A piece that the table did not give at once. Its cells belong at `at` of the output.
pub(super) struct Gap {
    /// Among the pieces that were looked up together.
    pub index: usize,
    pub at: usize,
    pub piece: Span,
    pub probe: Probe,
    /// It was cut out of a word before it was looked up. Only `ignore_merges` needs to know.
    pub is_part: bool,
    /// It may have other tokens as a word than as part of one, so it is not cached.
    pub is_ambiguous: bool,
}

impl Gap {
    #[inline(always)]
    fn new(index: usize, at: usize, piece: Range<usize>, probe: Probe) -> Self {
        Self {
            index,
            at,
            piece: Span::new(piece.start, piece.end),
            probe,
            is_part: false,
            is_ambiguous: false,
        }
    }
}

pub(super) struct Known<'a> {
    pub table: &'a Table,
    /// Padded.
    pub text: &'a [u8],
    /// Selects a second key space.
    pub alternate: bool,
    pub out: &'a mut Vec<u32>,
    pub gaps: &'a mut Vec<Gap>,
    /// Working memory: indices of pieces, each with its place in the output.
    pub missed: &'a mut Vec<(usize, usize)>,
}

impl<'a> Known<'a> {
    /// Appends the cells of each piece, or notes a gap. `passed` is told the length of the output after each.
    #[inline]
    pub fn copy(&mut self, pieces: Bounds, passed: impl FnMut(usize)) -> Result<()> {
        let (Some(&start), Some(&end)) = (pieces.starts.first(), pieces.ends.last()) else { return Ok(()) };
        let text = &self.text[start as usize..end as usize];
        if (0..4).fold(0, |all, quarter| all | text[text.len() * quarter / 4]).is_ascii() {
            return self.run::<false>(pieces, passed);
        }
        self.missed.clear();
        self.missed.try_reserve(pieces.len())?;
        self.run::<true>(pieces, passed)?;
        self.gaps.try_reserve(self.missed.len())?;
        self.gaps.extend(self.missed.iter().map(|&(index, at)| {
            let piece = pieces.get(index);
            let probe = self.table.probe(self.text, piece.clone(), self.alternate);
            Gap::new(index, at, piece, probe)
        }));
        Ok(())
    }

    /// Beyond ASCII, so many pieces are long or new that a branch on it costs more than it saves. The loop then
    /// only `LISTS` them in `missed`, which has room for all.
    #[inline(never)]
    fn run<const LISTS: bool>(&mut self, pieces: Bounds, mut passed: impl FnMut(usize)) -> Result<()> {
        let (count, text, homes) = (pieces.len(), self.text, self.table.homes(self.alternate));
        let last_start = text.len().checked_sub(size_of::<Key>()).expect("the text is padded");
        let mut keys = [MaybeUninit::<Key>::uninit(); AHEAD];
        let mut entries = [MaybeUninit::<&'a Entry>::uninit(); AHEAD];
        self.out.try_reserve(INLINE_CELLS * count)?;
        let (start_of_out, mut end) = (self.out.as_ptr(), self.end());
        let (missed, mut misses) = (self.missed.as_mut_ptr(), 0);
        // Macros, since closures that shared all this state would keep it in memory.
        macro_rules! ask {
            ($place:expr, $start:expr, $end:expr) => {{
                assert!($start as usize <= last_start);
                // SAFETY: a key's worth of bytes follows `last_start`.
                let bytes = unsafe { text.as_ptr().add($start as usize).cast::<[u8; 16]>().read() };
                let (key, entry) = homes.of_short(bytes, $end.wrapping_sub($start));
                prefetch(entry);
                (keys[$place], entries[$place]) = (MaybeUninit::new(key), MaybeUninit::new(entry));
            }};
        }
        macro_rules! answer {
            ($place:expr, $piece:expr) => {{
                // SAFETY: each piece is asked for before its turn, and its place is not reused until after.
                // The output has room for the inline cells of every piece to come, and no count is more.
                unsafe {
                    let (holds, (cells, count)) =
                        entries[$place].assume_init().read(keys[$place].assume_init_ref());
                    if LISTS {
                        missed.add(misses).write(($piece, end.offset_from_unsigned(start_of_out)));
                        misses += usize::from(!holds);
                    }
                    if LISTS || holds {
                        end.cast::<[u32; INLINE_CELLS]>().write(cells);
                        end = end.add(select_unpredictable(holds, count, 0));
                    } else {
                        end = self.away_from_home(pieces, $piece, end)?;
                    }
                    passed(end.offset_from_unsigned(self.out.as_ptr()));
                }
            }};
        }
        let (first, rest) = pieces.split_at(count.min(AHEAD));
        for (place, (&start, &stop)) in (0..AHEAD).zip(first.starts.iter().zip(first.ends)) {
            ask!(place, start, stop);
        }
        for (done, next) in (0..).step_by(AHEAD).zip(rest.chunks(AHEAD)) {
            for (place, (&start, &stop)) in (0..AHEAD).zip(next.starts.iter().zip(next.ends)) {
                answer!(place, done + place);
                ask!(place, start, stop);
            }
        }
        for piece in rest.len()..count {
            answer!(piece % AHEAD, piece);
        }
        // SAFETY: `end` is in the output, and all cells before it were written, as were all the misses.
        unsafe {
            self.out.set_len(end.offset_from_unsigned(self.out.as_ptr()));
            self.missed.set_len(misses);
        }
        Ok(())
    }

    #[inline(always)]
    fn end(&mut self) -> *mut u32 {
        self.out.spare_capacity_mut().as_mut_ptr().cast()
    }

    /// Gives the new end of the output, with room for the inline cells of the pieces to come.
    ///
    /// # Safety
    /// `end` is in the output, and all cells before it were written.
    #[cold]
    #[inline(never)]
    unsafe fn away_from_home(&mut self, pieces: Bounds, index: usize, end: *mut u32) -> Result<*mut u32> {
        let Self { table, text, alternate, out, gaps, .. } = self;
        // SAFETY: the caller's promise.
        unsafe { out.set_len(end.offset_from_unsigned(out.as_ptr())) };
        let piece = pieces.get(index);
        let probe = table.probe(text, piece.clone(), *alternate);
        // Other scripts come in runs, whose waits overlap if they are left as gaps.
        let stored = if text[piece.end - 1].is_ascii() { table.find(&probe) } else { Stored::Nothing };
        if let Stored::Spilled { len, .. } = stored {
            out.try_reserve(len as usize + INLINE_CELLS * (pieces.len() - index))?;
        }
        if !table.read(stored, text, piece.clone(), out) {
            memory::push(gaps, Gap::new(index, out.len(), piece, probe))?;
        }
        Ok(self.end())
    }
}
