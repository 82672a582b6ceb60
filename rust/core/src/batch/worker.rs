//! One thread's share of a batch: texts in, a flat list of tokens out.

use std::ops::Range;

use hashbrown::HashSet;

use super::locate::{self, Margins};
use super::options::TEXT_OVERHEAD;
use crate::error::{Error, Result};
use crate::pipeline::{self, Literal, Pipeline};
use crate::runtime::workers::Interrupt;
use crate::stages::sink::{Buffers, Mark, Place, Sink, Unknown};
use crate::text::input::Text;
use crate::text::span::Span;

/// A long text is encoded in parts of about this size, which keeps the working memory in the CPU's cache.
const PART_UNITS: usize = 1 << 16;
/// Less than this is not worth cutting off.
const SHORTEST_PART: usize = 256;
/// A text up to this long waits to be looked up with others.
const QUEUED_UNITS: usize = 1 << 13;
/// How much text may pass between two looks at the interrupt.
const POLL_UNITS: usize = 1 << 20;
/// After a part larger than this, working memory is freed and not kept.
const HUGE_UNITS: usize = 1 << 22;

/// Memory that a thread borrows for the length of a call.
#[derive(Default)]
pub(crate) struct Scratch {
    buffers: Buffers,
    pipeline: pipeline::Scratch,
    utf8: Vec<u8>,
    char_counts: Vec<u32>,
}

/// The tokens of many texts. A list that was not asked for is empty, and the others are parallel.
#[derive(Default)]
pub(crate) struct Tokens {
    pub ids: Vec<u32>,
    /// In characters of the token's text.
    pub places: Vec<Place>,
    pub margins: Vec<Margins>,
    pub strings: Vec<String>,
    /// With the index of their text.
    pub unknowns: Vec<(usize, Unknown)>,
}

/// How every text of a call is encoded.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mode<'a> {
    pub places: bool,
    pub margins: bool,
    pub strings: bool,
    pub list_unknowns: bool,
    pub refuse_unknown: bool,
    /// Only count the tokens.
    pub discard: bool,
    pub match_specials: bool,
    /// Ids that only a match of an added token may give.
    pub reserved: Option<&'a HashSet<u32>>,
    pub seed: u64,
}

/// A text, or a part of one.
#[derive(Clone)]
pub(crate) struct Job<'a> {
    pub text: Text<'a>,
    pub index: usize,
    pub row: usize,
    pub range: Range<usize>,
    /// The word id of all its tokens, if the caller has split the words.
    pub word: Option<u32>,
    pub literal: &'a [Span],
    /// No more tokens than this are needed.
    pub wanted: usize,
}

pub(crate) struct Worker<'a> {
    pipeline: &'a Pipeline,
    mode: Mode<'a>,
    sink: Sink<'a>,
    scratch: &'a mut pipeline::Scratch,
    utf8: &'a mut Vec<u8>,
    char_counts: &'a mut Vec<u32>,
    tokens: Tokens,
    largest: usize,
}

impl<'a> Worker<'a> {
    /// The ids are appended to `ids`.
    #[inline]
    pub fn new(
        pipeline: &'a Pipeline,
        mode: Mode<'a>,
        scratch: &'a mut Scratch,
        tokens: Tokens,
        interrupt: &'a Interrupt,
        on_calling_thread: bool,
    ) -> Self {
        let mut tokens = tokens;
        let mut sink = Sink::new(&mut scratch.buffers, interrupt, on_calling_thread);
        sink.ids = std::mem::take(&mut tokens.ids);
        sink.places = std::mem::take(&mut tokens.places);
        sink.tracked = mode.places;
        sink.spelled = mode.margins || mode.strings;
        Self {
            pipeline,
            mode,
            sink,
            scratch: &mut scratch.pipeline,
            utf8: &mut scratch.utf8,
            char_counts: &mut scratch.char_counts,
            tokens,
            largest: 0,
        }
    }

    #[inline]
    pub fn finish(self) -> Tokens {
        if self.largest > HUGE_UNITS {
            self.scratch.shrink();
            (*self.sink.buffers, *self.utf8, *self.char_counts) = Default::default();
        }
        Tokens { ids: self.sink.ids, places: self.sink.places, ..self.tokens }
    }

    /// Puts the number of each job's tokens in `counts`.
    pub fn encode_all<'j>(
        &mut self,
        jobs: impl Iterator<Item = Job<'j>>,
        counts: &mut [usize],
    ) -> Result<()> {
        self.scratch.fast.clear_queue();
        let mut unpolled = 0;
        let mut jobs = jobs.enumerate().peekable();
        while let Some((at, job)) = jobs.next() {
            if let Some((_, next)) = jobs.peek() {
                next.text.prefetch(next.range.clone());
            }
            let queues = self.should_queue(&job);
            if !queues || self.scratch.fast.is_queue_full() {
                self.flush(counts)?;
            }
            self.sink.queue_as = queues.then_some(at);
            counts[at] = self.encode(&job).map_err(|error| error.in_row(job.row))?;
            unpolled += job.range.len() + TEXT_OVERHEAD;
            if unpolled > POLL_UNITS {
                unpolled = 0;
                self.sink.poll()?;
            }
        }
        self.flush(counts)?;
        self.sink.poll()
    }

    #[inline]
    fn should_queue(&self, job: &Job) -> bool {
        let is_truncated = job.range.len() / 2 > job.wanted;
        // In other scripts a piece is many tokens, so counting pieces would read far too much.
        let is_small = if is_truncated {
            job.wanted <= QUEUED_UNITS / 4 && job.range.len() <= PART_UNITS && job.text.seems_ascii()
        } else {
            job.range.len() <= QUEUED_UNITS
        };
        is_small
            && !self.mode.places
            && self.mode.reserved.is_none()
            && self.pipeline.fast.can_queue(is_truncated)
    }

    fn flush(&mut self, counts: &mut [usize]) -> Result<()> {
        self.pipeline.flush(&mut self.sink, self.scratch, counts)?;
        if self.mode.discard {
            self.sink.ids.clear();
            self.sink.places.clear();
        }
        Ok(())
    }

    /// Returns the number of tokens.
    #[inline]
    pub fn encode(&mut self, job: &Job) -> Result<usize> {
        if job.range.start == 0 {
            job.text.check_size()?;
        }
        if self.pipeline.model.is_random() {
            self.sink.rng.seed(self.mode.seed ^ (job.index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15));
        }
        self.sink.word = 0;
        self.sink.stop_after(job.wanted);
        let (mut count, mut start) = (0, job.range.start);
        while start < job.range.end {
            let end = self.part_end(job, start, count).map_or(job.range.end, |cut| cut.min(job.range.end));
            let mark = self.sink.mark();
            let satisfied = self.encode_part(job, start..end, mark)?;
            count += self.sink.ids.len() - mark.tokens;
            if self.mode.discard && self.sink.queue_as.is_none() {
                self.sink.rewind(mark);
            }
            if satisfied {
                return job.text.check(end..job.range.end).map(|()| count);
            }
            start = end;
        }
        Ok(count)
    }

    /// Where to cut the part from `start`, when the text before it has given `count` tokens.
    #[inline]
    fn part_end(&self, job: &Job, start: usize, count: usize) -> Option<usize> {
        let (rest, wanted) = (job.range.end - start, self.sink.wanted().min(PART_UNITS));
        if self.mode.places || rest < wanted + SHORTEST_PART {
            return None;
        }
        let guess = match count {
            _ if job.text.seems_ascii() => wanted * 5,
            0 => wanted * 3 / 2,
            _ => wanted * (start - job.range.start) / count * 9 / 8,
        };
        let units = guess.clamp(64, PART_UNITS);
        (units + SHORTEST_PART < rest).then(|| self.pipeline.next_cut(job.text, start + units))?
    }

    /// Tells whether the job has all the tokens that it wants.
    #[inline]
    fn encode_part(&mut self, job: &Job, part: Range<usize>, mark: Mark) -> Result<bool> {
        self.largest = self.largest.max(part.len());
        let continued = part.start > 0;
        let text = job.text.utf8(part, self.utf8)?;
        let ranges = locate::byte_ranges(text, job.literal);
        let literal = match self.mode.match_specials {
            true if ranges.is_empty() => Literal::Nowhere,
            true => Literal::Within(&ranges),
            false => Literal::Everywhere,
        };
        let sink = &mut self.sink;
        sink.buffers.spellings.clear();
        let mut result = self.pipeline.encode(text, continued, literal, sink, self.scratch);
        if let Some(reserved) = self.mode.reserved
            && !matches!(literal, Literal::Nowhere)
            && leaks(&sink.ids, mark.tokens, &self.scratch.matched, reserved)
        {
            sink.rewind(mark);
            sink.hidden = Some(reserved);
            result = self.pipeline.encode(text, continued, literal, sink, self.scratch);
            sink.hidden = None;
        }
        let satisfied = result == Err(Error::Enough);
        if !satisfied {
            result?;
        }
        if self.mode.places {
            locate::to_characters(text, mark, sink, self.char_counts)?;
            if let Some(word) = job.word {
                sink.places[mark.tokens..].iter_mut().for_each(|place| place.word = word);
            }
            locate::spell(&self.pipeline.model.vocab, mark, sink, self.mode, &mut self.tokens)?;
            if let Some(first) = sink
                .unknowns
                .iter()
                .map(|unknown| unknown.span.start)
                .min()
                .filter(|_| self.mode.refuse_unknown)
            {
                let c = text.chars().nth(first as usize).unwrap_or_default();
                let word = job.word.map_or(String::new(), |word| format!(" of word {word}"));
                return Err(Error::Encode(format!(
                    "unknown text at position {first}{word}, starting with {c:?} (U+{:04X})",
                    u32::from(c)
                )));
            }
            sink.unknowns.dedup_by_key(|unknown| unknown.span);
            let unknowns = sink.unknowns.drain(..).filter(|_| self.mode.list_unknowns);
            self.tokens.unknowns.extend(unknowns.map(|unknown| (job.index, unknown)));
        }
        Ok(satisfied)
    }
}

/// Whether the model, and not a match, gave one of the `reserved` ids.
fn leaks(ids: &[u32], from: usize, matched: &[usize], reserved: &HashSet<u32>) -> bool {
    (from..ids.len()).any(|at| reserved.contains(&ids[at]) && matched.binary_search(&at).is_err())
}
