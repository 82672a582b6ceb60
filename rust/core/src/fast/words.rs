//! The main fast path: cut the text into pieces, and look each up before encoding it.
//!
//! The steps of the pipeline fall into a head, which runs plainly; the cut that a scanner takes over;
//! and a tail, which with the model is a pure function of the piece and so can be cached.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::byte_merges::ByteMerges;
use super::cache::{Cache, INLINE_BYTES, LONGEST_KEY, Probe};
use super::junctions::Junctions;
use super::scan::{self, Scanner};
use crate::error::Result;
use crate::model::Model;
use crate::pool::Spare;
use crate::sink::{Mark, Place, Sink};
use crate::span::{Bounds, Positions, Span};
use crate::split::{self, Start, Step};

/// Pieces whose slots are fetched together, so that their cache misses overlap.
const ROUND: usize = 64;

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
    pub(super) byte_merges: Option<ByteMerges>,
    pub(super) junctions: Option<Junctions>,
    pub(super) cache_entries: Option<usize>,
}

/// One worker's memory.
#[derive(Default)]
pub(crate) struct Scratch {
    /// For ids alone, and for ids with places.
    caches: [Option<Cache>; 2],
    scan: scan::Scratch,
    cuts: Spare<Positions>,
}

impl Scratch {
    /// Frees what a huge text has left behind.
    pub fn shrink(&mut self) {
        *self = Self { caches: std::mem::take(&mut self.caches), ..Self::default() };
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
        let Scratch { caches, scan, cuts } = scratch;
        let cache = match &mut caches[usize::from(sink.tracked)] {
            Some(cache) => cache,
            empty => empty.insert(Cache::new(self.cache_entries.unwrap_or(0))?),
        };
        let looks_up_whole_words = model.as_bpe().is_some_and(|bpe| bpe.options.ignore_merges);
        let mut lookup =
            Lookup { words: self, tail: &steps[self.tail_start..], model, cache, cuts, looks_up_whole_words };
        split::walk(&steps[..self.head_end], text, start, sink, &mut |text, sink| match (
            &self.cutter,
            steps.get(self.head_end),
        ) {
            (Cutter::Scanner(scanner), _) => lookup.all(text, scanner.cut(text, scan)?, Kind::Words, sink),
            (Cutter::InsideWords(scanner), _) => {
                lookup.parts_of_word(text, scanner.cut(text, scan)?, Kind::Stretch, sink)
            }
            (Cutter::Plain, Some(Step::Cut(cut))) => {
                cut.apply(text, &mut scan.pieces)?;
                lookup.all(text, scan.pieces.bounds(), Kind::Words, sink)
            }
            _ => lookup.all(text, Bounds::between(&[0, text.len() as u32]), Kind::Words, sink),
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Zero or more whole words.
    Words,
    /// Part of a word, which junctions may cut further.
    Stretch,
    /// Part of a word, with no junction left in it.
    Fragment,
}

struct Lookup<'a> {
    words: &'a Words,
    tail: &'a [Step],
    model: &'a Model,
    cache: &'a mut Cache,
    cuts: &'a mut Spare<Positions>,
    /// With `ignore_merges`, the same text can encode differently as a word and as part of one.
    looks_up_whole_words: bool,
}

impl Lookup<'_> {
    fn all(&mut self, text: &str, pieces: Bounds, kind: Kind, sink: &mut Sink) -> Result<()> {
        let alternate = self.looks_up_whole_words && kind != Kind::Words;
        for round in pieces.chunks(ROUND) {
            let mut probes = ArrayVec::<Probe, ROUND>::new();
            probes.extend(round.iter().map(|piece| self.cache.probe(text.as_bytes(), piece, alternate)));
            let mut next = 0;
            loop {
                if !sink.tracked {
                    next += self.cache.copy_hits(&probes[next..], &mut sink.ids)?;
                }
                sink.checkpoint()?;
                let Some(probe) = probes.get(next) else { break };
                self.one(text, round.starts[next] as usize..round.ends[next] as usize, probe, kind, sink)?;
                next += 1;
            }
        }
        Ok(())
    }

    fn parts_of_word(&mut self, word: &str, parts: Bounds, kind: Kind, sink: &mut Sink) -> Result<()> {
        if parts.starts.len() == 1 {
            return self.all(word, parts, Kind::Words, sink);
        }
        self.all(word, parts, kind, sink)?;
        sink.word += 1;
        Ok(())
    }

    #[inline]
    fn one(
        &mut self,
        text: &str,
        range: Range<usize>,
        probe: &Probe,
        kind: Kind,
        sink: &mut Sink,
    ) -> Result<()> {
        let word = sink.word;
        match self.cache.get(probe, &text.as_bytes()[range.clone()]) {
            Some(cells) if sink.tracked => unpack(cells, range.start, sink)?,
            Some(cells) => {
                sink.reserve(cells.len())?;
                sink.ids.extend_from_slice(cells);
            }
            None => {
                let mark = sink.mark();
                let result = self.miss(&text[range.clone()], probe, kind, sink);
                sink.shift(mark, range.start);
                result?;
            }
        }
        if kind != Kind::Words {
            sink.word = word;
        }
        Ok(())
    }

    #[inline(never)]
    fn miss(&mut self, piece: &str, probe: &Probe, kind: Kind, sink: &mut Sink) -> Result<()> {
        let mark = sink.mark();
        let in_fragments = kind != Kind::Fragment && self.try_fragments(piece, sink)?;
        if !in_fragments {
            self.encode(piece, kind == Kind::Words, sink)?;
        }
        // A long piece whose fragments are cached is cheap to do again, and unlikely to return.
        let longest = if in_fragments { 2 * INLINE_BYTES } else { LONGEST_KEY };
        if piece.len() <= longest && self.words.cache_entries.is_some() {
            if !sink.tracked {
                self.cache.insert(probe, piece.as_bytes(), &sink.ids[mark.tokens..]);
            } else if let Some(cells) = pack(mark, sink) {
                self.cache.insert(probe, piece.as_bytes(), &cells);
            }
        }
        Ok(())
    }

    fn try_fragments(&mut self, piece: &str, sink: &mut Sink) -> Result<bool> {
        let worthwhile = piece.len() > 2 * INLINE_BYTES || !piece.is_ascii();
        let Some(junctions) = self.words.junctions.as_ref().filter(|_| worthwhile) else { return Ok(false) };
        let mut cuts = self.cuts.take();
        let found = junctions.cut(piece, &mut cuts);
        let result = if found {
            self.parts_of_word(piece, Bounds::between(cuts.as_slice()), Kind::Fragment, sink)
        } else {
            Ok(())
        };
        self.cuts.give(cuts);
        result.map(|()| found)
    }

    fn encode(&self, piece: &str, whole: bool, sink: &mut Sink) -> Result<()> {
        let (bpe, vocab) = (self.model.as_bpe(), &self.model.vocab);
        if let Some((byte_merges, bpe)) = self.words.byte_merges.as_ref().zip(bpe)
            && byte_merges.encode(bpe, vocab, piece, whole, sink)?
        {
            sink.word += 1;
            return Ok(());
        }
        split::walk(self.tail, piece, Start::INSIDE, sink, &mut |word, sink| match bpe {
            Some(bpe) if !whole => bpe.merge_characters(vocab, word, sink).map(|()| sink.word += 1),
            _ => self.model.encode(word, sink),
        })
    }
}

/// Two cells for each token: its id, then a byte each for start, end, word, and the piece's count of words.
fn pack(mark: Mark, sink: &Sink) -> Option<ArrayVec<u32, { 2 * LONGEST_KEY }>> {
    let words = sink.word - mark.word;
    if !sink.is_ordinary_since(mark) || (sink.ids.len() == mark.tokens && words > 0) {
        return None;
    }
    let mut cells = ArrayVec::new();
    for (&id, place) in sink.ids[mark.tokens..].iter().zip(&sink.places[mark.tokens..]) {
        let fields = [place.span.start, place.span.end, place.word - mark.word, words];
        let bytes = fields.iter().all(|&field| field < 256).then(|| fields.map(|field| field as u8))?;
        cells.try_extend_from_slice(&[id, u32::from_le_bytes(bytes)]).ok()?;
    }
    Some(cells)
}

#[inline(always)]
fn unpack(cells: &[u32], base: usize, sink: &mut Sink) -> Result<()> {
    sink.reserve(cells.len())?;
    let first_word = sink.word;
    for &[id, fields] in cells.as_chunks().0 {
        let [start, end, word, words] = fields.to_le_bytes().map(u32::from);
        sink.ids.push(id);
        sink.places.push(Place { span: Span { start, end }.shifted(base), word: first_word + word });
        sink.word = first_word + words;
    }
    Ok(())
}
