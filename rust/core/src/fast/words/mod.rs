//! The main fast path: cut the text into pieces, and look each up before encoding it.
//!
//! The steps of the pipeline fall into a head, which runs plainly; the cut that a scanner takes over;
//! and a tail, which with the model is a pure function of the piece and so can be cached.

mod bitset;
mod cache;
mod junctions;
mod lanes;
mod lookup;
mod places;
mod queue;
pub(super) mod select;
mod symbols;
mod whole_words;

use crate::error::Result;
use crate::fast::scan::{self, Scanner};
use crate::model::Model;
use crate::runtime::pool::Spare;
use crate::runtime::simd::Level;
use crate::stages::sink::Sink;
use crate::stages::split::{self, Start, Step};
use crate::text::span::Bounds;
use cache::{BLOCK, Cache, PADDING};
use junctions::Junctions;
use lanes::{Lane, Lanes};
use lookup::{Block, Kind, Lookup};
use queue::Queue;

/// A generous guess at how much text a token takes, for not reading far past a truncation.
const BYTES_PER_TOKEN: usize = 5;

pub(super) enum Cutter {
    /// The head's pieces are looked up as they are.
    None,
    /// The one plain step between head and tail.
    Plain,
    Scanner(Scanner),
    /// A scanner that cuts inside words, where no merge can cross.
    InsideWords(Scanner),
}

pub(crate) struct Words {
    pub(super) head_end: usize,
    pub(super) tail_start: usize,
    pub(super) cutter: Cutter,
    pub(super) lanes: Option<Lanes>,
    pub(super) junctions: Option<Junctions>,
    pub(super) cache_entries: Option<usize>,
    pub(super) queues: bool,
    /// Every piece gives at least one token.
    pub(super) never_drops: bool,
    pub(super) level: Level,
}

/// One worker's memory.
#[derive(Default)]
pub(crate) struct Scratch {
    memory: Memory,
    scan: scan::Scratch,
    queue: Queue,
    padded: String,
    cells: Vec<u32>,
    block: Box<Block>,
}

/// What a [`Lookup`] borrows.
#[derive(Default)]
struct Memory {
    /// For ids alone, and for ids with places.
    caches: [Option<Cache>; 2],
    fragment_blocks: Spare<Box<Block>>,
    lanes: Vec<Lane>,
}

impl Scratch {
    /// Frees what a huge text has left behind.
    pub fn shrink(&mut self) {
        let memory = Memory { caches: std::mem::take(&mut self.memory.caches), ..Memory::default() };
        *self = Self { memory, ..Self::default() };
    }

    pub fn is_queue_full(&self) -> bool {
        self.queue.is_full()
    }

    /// Forgets the texts of a call that failed.
    pub fn clear_queue(&mut self) {
        self.queue.clear();
    }
}

impl Words {
    /// Does the work of [`split::walk`] with the model as its leaf.
    #[inline]
    pub fn encode(
        &self,
        steps: &[Step],
        model: &Model,
        text: &str,
        start: Start,
        sink: &mut Sink,
        scratch: &mut Scratch,
    ) -> Result<()> {
        if self.head_end == 0 {
            return self.encode_piece(steps, model, text, sink, scratch);
        }
        let leaf = &mut |text: &str, sink: &mut Sink| self.encode_piece(steps, model, text, sink, scratch);
        split::walk(&steps[..self.head_end], text, start, sink, leaf)
    }

    fn encode_piece(
        &self,
        steps: &[Step],
        model: &Model,
        text: &str,
        sink: &mut Sink,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch { memory, scan, queue, padded, cells, block } = scratch;
        let whole = [0, text.len() as u32];
        let mut pieces = match (&self.cutter, steps.get(self.head_end)) {
            (Cutter::Scanner(scanner) | Cutter::InsideWords(scanner), _) => scanner.cut(text, scan)?,
            (Cutter::Plain, Some(Step::Cut(cut))) => {
                cut.apply(text, &mut scan.pieces)?;
                scan.pieces.bounds()
            }
            _ => Bounds::between(&whole),
        };
        if let Some(owner) = sink.queue_as {
            let sure = if self.never_drops { pieces.len().min(sink.wanted()) } else { 0 };
            queue.push(
                text,
                if self.never_drops { pieces.split_at(sure).0 } else { pieces },
                sink.ids.len(),
                owner,
            );
            sink.promise(sure);
            return sink.checkpoint();
        }
        padded.clear();
        padded.try_reserve(text.len() + PADDING.len())?;
        padded.push_str(text);
        padded.push_str(PADDING);
        let is_one_word = matches!(self.cutter, Cutter::InsideWords(_)) && pieces.len() > 1;
        let kind = if is_one_word { Kind::Stretch } else { Kind::Words };
        let mut lookup = self.lookup(steps, model, sink.tracked, memory)?;
        while pieces.len() > 0 {
            let now;
            (now, pieces) = pieces.split_at(block_len(pieces, sink.wanted()));
            lookup.fill(padded, now, kind, block, sink)?;
            if sink.tracked {
                cells.clear();
                block.write(cells)?;
                places::unpack(cells, now, !is_one_word, sink, |piece, sink| {
                    let mark = sink.mark();
                    lookup
                        .encode_plainly(&text[piece.clone()], kind, sink)
                        .map(|()| sink.shift(mark, piece.start))
                })?;
            } else {
                block.write(&mut sink.ids)?;
            }
            sink.checkpoint()?;
        }
        sink.word += u32::from(is_one_word);
        Ok(())
    }

    pub fn flush(
        &self,
        steps: &[Step],
        model: &Model,
        sink: &mut Sink,
        scratch: &mut Scratch,
        counts: &mut [usize],
    ) -> Result<()> {
        if scratch.queue.is_empty() {
            return Ok(());
        }
        let mut lookup = self.lookup(steps, model, false, &mut scratch.memory)?;
        scratch.queue.flush(&mut lookup, &mut scratch.block, sink, counts)
    }

    #[inline]
    fn lookup<'a>(
        &'a self,
        steps: &'a [Step],
        model: &'a Model,
        tracked: bool,
        memory: &'a mut Memory,
    ) -> Result<Lookup<'a>> {
        let Memory { caches, fragment_blocks: blocks, lanes } = memory;
        let cache = match &mut caches[usize::from(tracked)] {
            Some(cache) => cache,
            empty => empty.insert(Cache::new(self.cache_entries.unwrap_or(0))?),
        };
        Ok(Lookup { words: self, tail: &steps[self.tail_start..], model, cache, blocks, lanes })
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
