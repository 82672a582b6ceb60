//! One thread's share of a batch: texts in, a flat list of tokens out.

use std::ops::Range;

use super::locate;
use super::options::TEXT_OVERHEAD;
use super::tokens::{Mode, Tokens};
use crate::error::{Error, Result};
use crate::fast::words::Request;
use crate::pipeline::{Pipeline, PipelineMemory};
use crate::runtime::{interrupt, memory};
use crate::splitter::Literal;
use crate::stages::quota::Quota;
use crate::stages::sink::{Mark, Place, Sink};
use crate::text::input::Text;
use crate::text::span::Span;

/// A long text is encoded in parts of about this size, which keeps the working memory in the CPU's cache.
const PART_UNITS: usize = 1 << 16;
/// Less than this is not worth cutting off.
const SHORTEST_PART: usize = 256;
/// A text up to this long leaves its new words to be encoded with those of others.
const QUEUED_UNITS: usize = 1 << 13;
/// After a part larger than this, working memory is freed and not kept.
const HUGE_UNITS: usize = 1 << 22;

/// Memory that a thread borrows for the length of a call.
#[derive(Default)]
pub(crate) struct WorkerMemory {
    pipeline: PipelineMemory,
    utf8: Vec<u8>,
    char_counts: Vec<u32>,
}

impl WorkerMemory {
    /// Inlined, the new value would make every call probe a large frame of stack.
    #[cold]
    #[inline(never)]
    fn release(&mut self) {
        *self = Self::default();
    }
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
    mode: Mode,
    sink: Sink,
    memory: &'a mut WorkerMemory,
    tokens: Tokens,
    largest: usize,
}

impl<'a> Worker<'a> {
    /// Appends to `tokens`.
    #[inline]
    pub fn new(pipeline: &'a Pipeline, mode: Mode, memory: &'a mut WorkerMemory, mut tokens: Tokens) -> Self {
        let mut sink = Sink::default();
        (sink.ids, sink.places) = (std::mem::take(&mut tokens.ids), std::mem::take(&mut tokens.places));
        (sink.tracked, sink.spelled) = (mode.tracks(), mode.margins || mode.strings);
        Self { pipeline, mode, sink, memory, tokens, largest: 0 }
    }

    #[inline]
    pub fn finish(self) -> Tokens {
        if self.largest > HUGE_UNITS {
            self.memory.release();
        }
        Tokens { ids: self.sink.ids, places: self.sink.places, ..self.tokens }
    }

    /// Puts the number of each job's tokens in `counts`.
    pub fn encode_all<'j>(
        &mut self,
        jobs: impl Iterator<Item = Job<'j>> + Clone,
        counts: &mut [usize],
    ) -> Result<()> {
        // A call that failed may have left texts there.
        self.memory.pipeline.words.queue.clear();
        let (again, mut rewritten) = (jobs.clone(), Vec::new());
        let mut jobs = jobs.enumerate().peekable();
        while let Some((at, job)) = jobs.next() {
            if let Some((_, next)) = jobs.peek() {
                next.text.prefetch(next.range.clone());
            }
            let queues = self.should_queue(&job);
            if !queues || self.memory.pipeline.words.queue.is_full() {
                self.flush(counts)?;
            }
            counts[at] = self.encode(&job, queues.then_some(at)).map_err(|error| error.in_row(job.row))?;
            interrupt::tick(job.range.len() + TEXT_OVERHEAD)?;
            if self.mode.by_lengths {
                memory::push(&mut rewritten, std::mem::take(&mut self.memory.pipeline.chain.has_rewritten))?;
            }
        }
        self.flush(counts)?;
        again
            .zip(counts)
            .zip(rewritten)
            .try_for_each(|((job, count), is_rewritten)| self.place(&job, *count, is_rewritten))
    }

    /// Gives the job's `count` tokens their places: from their lengths, or else by encoding it again.
    fn place(&mut self, job: &Job, count: usize, is_rewritten: bool) -> Result<()> {
        let Pipeline { lengths, splitter, model, .. } = self.pipeline;
        let (start, first_char) = (self.sink.places.len(), job.range.start as u32);
        let (ids, places) = (&self.sink.ids[start..start + count], &mut self.sink.places);
        places.try_reserve(count)?;
        if !is_rewritten
            && lengths.as_ref().is_some_and(|it| it.place(ids, first_char, &splitter.added, model, places))
        {
            return interrupt::tick(count);
        }
        let outer = std::mem::replace(&mut self.sink, Sink::tracked());
        let result = self.encode(&Job { wanted: count, ..job.clone() }, None);
        let tracked = std::mem::replace(&mut self.sink, outer);
        result?;
        let shifted = tracked.places[..count]
            .iter()
            .map(|place| Place { span: place.span.shifted(job.range.start), ..*place });
        self.sink.places.truncate(start);
        self.sink.places.extend(shifted);
        Ok(())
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
        is_small && !self.sink.tracked && self.pipeline.can_queue(is_truncated, self.mode.guarded)
    }

    fn flush(&mut self, counts: &mut [usize]) -> Result<()> {
        self.pipeline.flush(self.mode.guarded, &mut self.sink, &mut self.memory.pipeline, counts)?;
        if self.mode.discard {
            self.sink.ids.clear();
            self.sink.places.clear();
        }
        Ok(())
    }

    /// Returns the number of tokens, less those that are queued.
    #[inline]
    pub fn encode(&mut self, job: &Job, queue_as: Option<usize>) -> Result<usize> {
        if job.range.start == 0 {
            job.text.check_size()?;
        }
        if self.pipeline.model.is_random() {
            let seed = self.mode.seed ^ (job.index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            self.memory.pipeline.words.model().bpe.seed(seed);
        }
        self.sink.word = 0;
        let guarded = self.mode.guarded || !job.literal.is_empty();
        let mut request = Request { quota: Quota::new(&self.sink, job.wanted), queue_as, guarded };
        let (mut count, mut start) = (0, job.range.start);
        while start < job.range.end {
            let cut = self.part_end(job, start, count, request.quota.wanted(&self.sink));
            let (end, mark) = (cut.unwrap_or(job.range.end), self.sink.mark());
            let satisfied = self.encode_part(job, start..end, mark, &mut request)?;
            count += self.sink.ids.len() - mark.tokens;
            if self.mode.discard && queue_as.is_none() {
                request.quota.promise(self.sink.ids.len() - mark.tokens);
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
    fn part_end(&self, job: &Job, start: usize, count: usize, wanted: usize) -> Option<usize> {
        let (rest, wanted) = (job.range.end - start, wanted.min(PART_UNITS));
        if self.sink.tracked || rest < wanted + SHORTEST_PART {
            return None;
        }
        let guess = match count {
            _ if job.text.seems_ascii() => wanted * 5,
            0 => wanted * 3 / 2,
            _ => wanted * (start - job.range.start) / count * 9 / 8,
        };
        let units = guess.clamp(64, PART_UNITS);
        let slack = if units == PART_UNITS { 3 * PART_UNITS } else { 0 };
        let cut = (units + SHORTEST_PART < rest)
            .then(|| self.pipeline.next_cut(job.text, start + units, slack, self.mode.guarded));
        // The job may end inside a word, and a short stretch of one could pass for a token.
        cut.flatten().filter(|cut| cut + SHORTEST_PART < job.range.end)
    }

    /// Tells whether the job has all the tokens that it wants.
    #[inline]
    fn encode_part(
        &mut self,
        job: &Job,
        part: Range<usize>,
        mark: Mark,
        request: &mut Request,
    ) -> Result<bool> {
        self.largest = self.largest.max(part.len());
        let continued = part.start > 0;
        let text = job.text.utf8(part, &mut self.memory.utf8)?;
        let ranges = locate::byte_ranges(text, job.literal)?;
        let literal = match self.mode.match_specials {
            true if !self.mode.is_rendered => Literal::Nowhere,
            true => Literal::Within { ranges: &ranges, has_dummy_spaces: self.mode.has_dummy_spaces },
            false => Literal::Everywhere,
        };
        let sink = &mut self.sink;
        sink.spellings.clear();
        let result = self.pipeline.encode(text, continued, literal, request, sink, &mut self.memory.pipeline);
        let satisfied = result == Err(Error::Enough);
        if !satisfied {
            result?;
        }
        if sink.tracked {
            locate::to_characters(text, mark, sink, &mut self.memory.char_counts)?;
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
            self.tokens.unknowns.try_reserve(if self.mode.list_unknowns {
                sink.unknowns.len()
            } else {
                0
            })?;
            let unknowns = sink.unknowns.drain(..).filter(|_| self.mode.list_unknowns);
            self.tokens.unknowns.extend(unknowns.map(|unknown| (job.index, unknown)));
        }
        Ok(satisfied)
    }
}
