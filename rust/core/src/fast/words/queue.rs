//! The pieces of several texts, gathered so that they are looked up together.
//!
//! A line alone has too few pieces for its waits for memory to overlap, and a page too few new words.

use super::answers::Answers;
use super::lookup::{Lookup, PieceKind};
use super::table::{BLOCK, PADDING};
use crate::error::Result;
use crate::stages::sink::Sink;
use crate::text::span::{Bounds, Pieces};

struct Stretch {
    /// Where its ids belong among those that the sink has.
    position: usize,
    pieces_end: usize,
    owner: usize,
}

#[derive(Default)]
pub(crate) struct Queue {
    text: String,
    pieces: Pieces,
    stretches: Vec<Stretch>,
    /// For each stretch, where its ids end.
    ends: Vec<usize>,
    ids: Vec<u32>,
    others: Vec<u32>,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.stretches.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.pieces.bounds().len() > BLOCK * 3 / 4 || self.text.len() > 1 << 17
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.pieces.clear();
        self.stretches.clear();
    }

    #[inline]
    pub fn push(&mut self, text: &str, pieces: Bounds, position: usize, owner: usize) -> Result<()> {
        let Some(&end) = pieces.ends.last() else { return Ok(()) };
        self.text.try_reserve(end as usize + PADDING.len())?;
        self.pieces.reserve(pieces.len())?;
        self.pieces.extend(pieces, self.text.len() as u32);
        self.text.push_str(&text[..end as usize]);
        self.stretches.push(Stretch { position, pieces_end: self.pieces.bounds().len(), owner });
        Ok(())
    }

    /// Puts the ids where they belong in the sink, and adds their number to the count of their owner.
    pub(super) fn flush(
        &mut self,
        lookup: &mut Lookup,
        block: &mut Answers,
        sink: &mut Sink,
        counts: &mut [usize],
    ) -> Result<()> {
        let Self { text, pieces, stretches, ids, ends, others } = self;
        text.push_str(PADDING);
        let base = stretches[0].position;
        others.clear();
        others.extend(sink.ids.drain(base..));
        ends.clear();
        for (count, pieces) in pieces.bounds().chunks(BLOCK).enumerate() {
            lookup.fill(text, pieces, PieceKind::Words, block, sink)?;
            let (done, mut end_of) = (count * BLOCK, block.ends());
            let here = stretches[ends.len()..].iter().take_while(|it| it.pieces_end <= done + pieces.len());
            ends.extend(here.map(|it| sink.ids.len() - base + end_of(it.pieces_end - done)));
            block.write(&mut sink.ids)?;
        }
        let mut start = 0;
        for (stretch, &end) in stretches.iter().zip(&*ends) {
            counts[stretch.owner] += end - std::mem::replace(&mut start, end);
        }
        if !others.is_empty() {
            // The ids that the sink already had, such as those of added tokens, go back between the stretches.
            ids.clear();
            ids.extend(sink.ids.drain(base..));
            sink.reserve(others.len() + ids.len())?;
            let (mut start, mut copied) = (0, 0);
            for (stretch, &end) in stretches.iter().zip(&*ends) {
                sink.ids.extend_from_slice(&others[copied..stretch.position - base]);
                sink.ids.extend_from_slice(&ids[start..end]);
                (start, copied) = (end, stretch.position - base);
            }
            sink.ids.extend_from_slice(&others[copied..]);
        }
        self.clear();
        Ok(())
    }
}
