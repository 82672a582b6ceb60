//! The main fast path: cut the text into pieces, and look each up before encoding it.
//!
//! The steps of the pipeline fall into a head, which runs plainly; the cut that a scanner takes over;
//! and a tail, which with the model is a pure function of the piece and so can be cached.

mod cache;
mod characters;
mod entry;
mod filter;
mod gaps;
mod grid;
mod junctions;
mod known;
mod lanes;
mod lookup;
mod merging;
mod places;
mod prose;
mod queue;
mod searches;
mod seeds;
mod select;
mod speller;
mod sums;
mod superwords;
mod symbols;
mod table;
mod whole_words;
mod windows;

pub(crate) use cache::Cache;
pub(crate) use lookup::Stages;
pub(crate) use select::{Words, scannable};
pub(crate) use sums::{Sums, SumsMemory};

use super::scan::ScanMemory;
use crate::error::Result;
use crate::model::ModelMemory;
use crate::runtime::interrupt;
use crate::stages::quota::Quota;
use crate::stages::sink::Sink;
use crate::stages::split::SplitStep;
use crate::text::span::Bounds;
use gaps::{BLOCK, Gaps, PieceKind};
use lookup::{Lookup, LookupMemory};
use prose::Prose;
use queue::Queue;
use select::Cutter;
use table::PADDING;

/// A generous guess at how much text a token takes, for not reading far past a truncation.
const BYTES_PER_TOKEN: usize = 5;

/// What is asked of one text.
pub(crate) struct Request {
    pub quota: Quota,
    /// If set, gaps may stay open, to be filled later and counted for this owner.
    pub queue_as: Option<usize>,
    /// The model may give no special id.
    pub guarded: bool,
}

/// What a thread reuses from text to text.
#[derive(Default)]
pub(crate) struct WordsMemory {
    lookup: LookupMemory,
    scan: ScanMemory,
    prose: Prose,
    pub queue: Queue,
    padded: String,
    cells: Vec<u32>,
    gaps: Box<Gaps>,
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
        let WordsMemory { lookup, scan, prose, queue, padded, cells, gaps } = memory;
        padded.clear();
        padded.try_reserve(text.len() + PADDING.len())?;
        padded.push_str(text);
        padded.push_str(PADDING);
        let (whole, mut parts) = ([0, text.len() as u32], None);
        let mut pieces = match (&self.cutter, stages.steps.get(self.head_end)) {
            (Cutter::Scanner(scanner) | Cutter::InsideWords(scanner), _) => {
                scanner.cut_start(padded, text.len(), scan)?;
                // Offsets and a guard are about whole words.
                if let (Some(junctions), Some(level)) = (&self.junctions, self.prose)
                    && scan.beyond_ascii > text.len() / 32 + 2
                    && !sink.tracked
                    && stages.guard().is_none()
                {
                    prose.cut(junctions, level, padded.as_bytes(), &mut scan.pieces.starts)?;
                    parts = stages.model.as_bpe().filter(|bpe| bpe.options.ignore_merges).map(|_| &*prose);
                }
                scanner.pieces(scan)
            }
            (Cutter::Plain, Some(SplitStep::Cut(cut))) => {
                cut.apply(text, &mut scan.pieces)?;
                scan.pieces.bounds()
            }
            _ => Bounds::between(&whole),
        };
        let mut lookup = Lookup::new(self, stages, sink.tracked, !queue.is_empty(), lookup)?;
        if let Some(owner) = request.queue_as {
            let wanted = if self.never_drops { request.quota.wanted(sink) } else { usize::MAX };
            let pieces = pieces.split_at(pieces.len().min(wanted)).0;
            let waiting = queue.push(&lookup, padded, pieces, parts, owner, &mut sink.ids)?;
            request.quota.promise(if self.never_drops { waiting } else { 0 });
            return request.quota.check(sink);
        }
        let is_one_word = self.cuts_inside_words() && pieces.len() > 1;
        let kind = if is_one_word { PieceKind::Stretch } else { PieceKind::Words };
        while !pieces.is_empty() {
            let now;
            (now, pieces) = pieces.split_at(block_len(pieces, request.quota.wanted(sink)));
            cells.clear();
            gaps.list.clear();
            lookup.copy_known(
                padded,
                now,
                kind,
                if sink.tracked { cells } else { &mut sink.ids },
                gaps,
                |_| (),
            )?;
            if !gaps.list.is_empty() {
                parts.inspect(|parts| parts.mark(&mut gaps.list));
                lookup.fill(padded, kind, gaps, sink)?;
                gaps.open(if sink.tracked { cells } else { &mut sink.ids })?;
            }
            if sink.tracked {
                places::unpack(cells, now, !is_one_word, sink, |piece, sink| {
                    let mark = sink.mark();
                    lookup
                        .encode_uncached(&text[piece.clone()], kind, sink)
                        .map(|()| sink.shift(mark, piece.start))
                })?;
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
        if !memory.queue.is_empty() {
            memory.queue.flush(
                &mut Lookup::new(self, stages, false, true, &mut memory.lookup)?,
                sink,
                counts,
            )?;
        }
        memory.queue.clear();
        Ok(())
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
