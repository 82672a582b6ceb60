//! The pieces of short texts, gathered so that they are looked up together.
//!
//! A line alone has too few pieces for its waits for memory to overlap.

use super::cache::{BLOCK, PADDING};
use super::lookup::{Block, Kind, Lookup};
use crate::error::Result;
use crate::sink::Sink;
use crate::span::{Bounds, Pieces};

struct Stretch {
    /// Where its ids belong among those that the sink has.
    position: usize,
    pieces_end: usize,
    owner: usize,
}

#[derive(Default)]
pub(super) struct Queue {
    text: String,
    pieces: Pieces,
    stretches: Vec<Stretch>,
    ids: Vec<u32>,
    ends: Vec<usize>,
    others: Vec<u32>,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.stretches.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.pieces.bounds().len() > BLOCK * 3 / 4
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.pieces.clear();
        self.stretches.clear();
    }

    #[inline]
    pub fn push(&mut self, text: &str, pieces: Bounds, position: usize, owner: usize) {
        self.pieces.extend(pieces, self.text.len() as u32);
        self.text.push_str(text);
        self.stretches.push(Stretch { position, pieces_end: self.pieces.bounds().len(), owner });
    }

    /// Puts the ids where they belong in the sink, and adds their number to the count of their owner.
    pub fn flush(
        &mut self,
        lookup: &mut Lookup,
        block: &mut Block,
        sink: &mut Sink,
        counts: &mut [usize],
    ) -> Result<()> {
        let Self { text, pieces, stretches, ids, ends, others } = self;
        text.push_str(PADDING);
        ids.clear();
        ends.clear();
        ends.push(0);
        for pieces in pieces.bounds().chunks(BLOCK) {
            lookup.fill(text, pieces, Kind::Words, block, sink)?;
            block.write_ends(ids.len(), ends);
            block.write(ids)?;
        }
        let base = stretches[0].position;
        others.clear();
        others.extend(sink.ids.drain(base..));
        sink.reserve(others.len() + ids.len())?;
        let (mut copied, mut others_copied, mut end) = (0, 0, 0);
        for stretch in &*stretches {
            let position = stretch.position - base;
            if position > others_copied {
                sink.ids.extend_from_slice(&ids[copied..end]);
                sink.ids.extend_from_slice(&others[others_copied..position]);
                (copied, others_copied) = (end, position);
            }
            counts[stretch.owner] += ends[stretch.pieces_end] - end;
            end = ends[stretch.pieces_end];
        }
        sink.ids.extend_from_slice(&ids[copied..]);
        sink.ids.extend_from_slice(&others[others_copied..]);
        self.clear();
        Ok(())
    }
}
