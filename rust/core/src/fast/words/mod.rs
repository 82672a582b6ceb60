//! The main fast path: cut the text into pieces, and look each up before encoding it.
//!
//! The steps of the pipeline fall into a head, which runs plainly; the cut that a scanner takes over;
//! and a tail, which with the model is a pure function of the piece and so can be cached.

mod answers;
mod bitset;
mod cache;
mod characters;
mod junctions;
mod lanes;
mod lookup;
mod places;
mod queue;
mod select;
mod speller;
mod symbols;
mod table;
mod whole_words;
mod wide_lanes;

pub(crate) use cache::Cache;
pub(crate) use lookup::Stages;
pub(crate) use select::{Words, scannable};

use super::scan::ScanMemory;
use crate::error::Result;
use crate::model::ModelMemory;
use crate::runtime::interrupt;
use crate::stages::quota::Quota;
use crate::stages::sink::Sink;
use crate::stages::split::SplitStep;
use crate::text::span::Bounds;
use answers::Answers;
use lookup::{Lookup, LookupMemory, PieceKind};
use queue::Queue;
use select::Cutter;
use table::{BLOCK, PADDING};

/// A generous guess at how much text a token takes, for not reading far past a truncation.
const BYTES_PER_TOKEN: usize = 5;

/// What is asked of one text.
pub(crate) struct Request {
    pub quota: Quota,
    /// If set, ids may be left out for now, to be put in later and counted for this owner.
    pub queue_as: Option<usize>,
    /// The model may give no special id.
    pub guarded: bool,
}

/// What a thread reuses from text to text.
#[derive(Default)]
pub(crate) struct WordsMemory {
    lookup: LookupMemory,
    scan: ScanMemory,
    pub queue: Queue,
    padded: String,
    cells: Vec<u32>,
    block: Box<Answers>,
}

impl WordsMemory {
    pub fn model(&mut self) -> &mut ModelMemory {
        &mut self.lookup.model
    }
}

impl Words {
    /// Encodes a piece that has been through the head.
    pub fn encode(
        &self,
        stages: Stages,
        text: &str,
        request: &mut Request,
        sink: &mut Sink,
        memory: &mut WordsMemory,
    ) -> Result<()> {
        let WordsMemory { lookup, scan, queue, padded, cells, block } = memory;
        let whole = [0, text.len() as u32];
        let mut pieces = match (&self.cutter, stages.steps.get(self.head_end)) {
            (Cutter::Scanner(scanner) | Cutter::InsideWords(scanner), _) => scanner.cut(text, scan)?,
            (Cutter::Plain, Some(SplitStep::Cut(cut))) => {
                cut.apply(text, &mut scan.pieces)?;
                scan.pieces.bounds()
            }
            _ => Bounds::between(&whole),
        };
        if let Some(owner) = request.queue_as {
            let sure = if self.never_drops { pieces.len().min(request.quota.wanted(sink)) } else { 0 };
            queue.push(
                text,
                if self.never_drops { pieces.split_at(sure).0 } else { pieces },
                sink.ids.len(),
                owner,
            )?;
            request.quota.promise(sure);
            return request.quota.check(sink);
        }
        padded.clear();
        padded.try_reserve(text.len() + PADDING.len())?;
        padded.push_str(text);
        padded.push_str(PADDING);
        let is_one_word = self.cuts_inside_words() && pieces.len() > 1;
        let kind = if is_one_word { PieceKind::Stretch } else { PieceKind::Words };
        let mut lookup = Lookup::new(self, stages, sink.tracked, lookup)?;
        while !pieces.is_empty() {
            let now;
            (now, pieces) = pieces.split_at(block_len(pieces, request.quota.wanted(sink)));
            lookup.fill(padded, now, kind, block, sink)?;
            if sink.tracked {
                cells.clear();
                block.write(cells)?;
                places::unpack(cells, now, !is_one_word, sink, |piece, sink| {
                    let mark = sink.mark();
                    lookup
                        .encode_guarded(&text[piece.clone()], kind, sink)
                        .map(|()| sink.shift(mark, piece.start))
                })?;
            } else {
                block.write(&mut sink.ids)?;
            }
            interrupt::tick(now.len())?;
            request.quota.check(sink)?;
        }
        sink.word += u32::from(is_one_word);
        Ok(())
    }

    /// Encodes what is queued. `counts` is indexed by owner.
    pub fn flush(
        &self,
        stages: Stages,
        sink: &mut Sink,
        memory: &mut WordsMemory,
        counts: &mut [usize],
    ) -> Result<()> {
        if memory.queue.is_empty() {
            return Ok(());
        }
        let mut lookup = Lookup::new(self, stages, false, &mut memory.lookup)?;
        memory.queue.flush(&mut lookup, &mut memory.block, sink, counts)
    }
}

/// How many of the pieces to look up next.
#[inline]
fn block_len(pieces: Bounds, wanted: usize) -> usize {
    let starts = &pieces.starts[..pieces.len().min(wanted.clamp(1, BLOCK))];
    let reach = wanted.saturating_mul(BYTES_PER_TOKEN).saturating_add(starts[0] as usize + 32);
    if (starts[starts.len() - 1] as usize) < reach {
        return starts.len();
    }
    starts.partition_point(|&start| (start as usize) < reach)
}
