//! Divides texts among threads, and gathers their tokens in order.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::Pod;

use super::buffers::Buffers;
use super::options::{Input, TEXT_OVERHEAD};
use super::tokens::{Mode, Tokens};
use super::worker::{Job, Worker, WorkerMemory};
use crate::error::Result;
use crate::pipeline::Pipeline;
use crate::runtime::pool::Pool;
use crate::runtime::workers::{self, lock};
use crate::runtime::{interrupt, memory};
use crate::text::input::Text;

/// Tasks for each thread, so that none is left with much to do when the others finish.
const TASKS_PER_THREAD: usize = 8;
/// Below this many tokens, starting threads to copy them costs more than it saves.
const COPY_TOKENS_PER_THREAD: usize = 1 << 18;

pub(crate) struct Spread<'a> {
    pub pipeline: &'a Pipeline,
    pub memories: &'a Pool<Box<WorkerMemory>>,
    pub buffers: &'a Buffers,
    pub mode: Mode,
    pub threads: usize,
    pub task_bytes: usize,
}

/// A task's tokens within its worker's, and the count for each of its jobs.
struct Done {
    task: usize,
    tokens: Range<usize>,
    counts: Vec<usize>,
}

impl Spread<'_> {
    /// Also returns where each text's tokens start, and where the last one's end. `wanted` limits single texts.
    pub fn encode(&self, input: &Input, wanted: usize) -> Result<(Tokens, Vec<usize>)> {
        let cost = |units: usize| units.min(wanted.saturating_mul(8)) + TEXT_OVERHEAD;
        let total: usize =
            if self.threads > 1 { input.texts.iter().map(|text| cost(text.units())).sum() } else { 0 };
        let threads = self.threads.min(total / self.task_bytes);
        let mut bounds = memory::zeroed(input.texts.len() + 1)?;
        let tokens = if threads <= 1 {
            self.alone(input, wanted, &mut bounds[1..])?
        } else {
            let task_cost = (total / (threads * TASKS_PER_THREAD)).min(1 << 20);
            let jobs = self.cut_huge_texts(jobs(input, wanted), task_cost.max(self.task_bytes))?;
            let mut spent = 0;
            let mut closes_task = |job: &Job| {
                spent += cost(job.range.len());
                let full = spent >= task_cost;
                spent = if full { 0 } else { spent };
                full
            };
            let tasks: Vec<_> = jobs.split_inclusive(&mut closes_task).collect();
            self.together(&tasks, threads.min(tasks.len()), &mut bounds[1..])?
        };
        (1..bounds.len()).for_each(|at| bounds[at] += bounds[at - 1]);
        Ok((tokens, bounds))
    }

    fn alone(&self, input: &Input, wanted: usize, counts: &mut [usize]) -> Result<Tokens> {
        let mut memory = self.memories.lease(Box::default);
        let expected =
            (input.units() / self.pipeline.units_per_token()).min(wanted.saturating_mul(input.texts.len()));
        let tokens = self.buffers.tokens(if self.mode.discard { 0 } else { expected }, self.mode.places);
        let mut worker = Worker::new(self.pipeline, self.mode, &mut memory, tokens);
        let result = worker.encode_all(jobs(input, wanted), counts);
        let tokens = worker.finish();
        result.map(|()| tokens)
    }

    fn cut_huge_texts<'a>(&self, jobs: impl Iterator<Item = Job<'a>>, size: usize) -> Result<Vec<Job<'a>>> {
        let mut parts = Vec::new();
        for mut job in jobs {
            if job.range.len() > 2 * size
                && job.wanted == usize::MAX
                // A part's offsets start at its first unit, which in UTF-8 is no count of characters.
                && (!self.mode.places || (self.mode.by_lengths && !matches!(job.text, Text::Utf8(_))))
                && job.text.check_size().is_ok()
            {
                while job.range.len() > 2 * size
                    && let Some(cut) =
                        self.pipeline.next_cut(job.text, job.range.start + size, 0, self.mode.guarded)
                {
                    memory::push(&mut parts, Job { range: job.range.start..cut, ..job })?;
                    job.range.start = cut;
                }
                interrupt::check()?;
            }
            memory::push(&mut parts, job)?;
        }
        Ok(parts)
    }

    fn together(&self, tasks: &[&[Job]], threads: usize, counts: &mut [usize]) -> Result<Tokens> {
        let next = AtomicUsize::new(0);
        let shares = Mutex::new(Vec::new());
        let failures = Mutex::new(Vec::new());
        workers::run(threads, &|| {
            let mut memory = self.memories.lease(Box::default);
            let tokens = self.buffers.worker_tokens();
            let mut worker = Worker::new(self.pipeline, self.mode, &mut memory, tokens);
            let (mut done, mut end) = (Vec::new(), 0);
            for task in
                std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&task| task < tasks.len())
            {
                let mut counts = vec![0; tasks[task].len()];
                match worker.encode_all(tasks[task].iter().cloned(), &mut counts) {
                    Ok(()) => {
                        let start = end;
                        end += if self.mode.discard { 0 } else { counts.iter().sum() };
                        done.push(Done { task, tokens: start..end, counts });
                    }
                    Err(error) => {
                        // Every earlier task is already taken, so the first bad row is still found.
                        next.store(tasks.len(), Relaxed);
                        lock(&failures).push((task, error));
                    }
                }
            }
            lock(&shares).push((worker.finish(), done));
        })?;
        if let Some((_, error)) = lock(&failures).drain(..).min_by_key(|(task, _)| *task) {
            return Err(error);
        }
        let shares = std::mem::take(&mut *lock(&shares));
        let mut done: Vec<_> =
            shares.iter().flat_map(|(tokens, done)| done.iter().map(move |done| (tokens, done))).collect();
        done.sort_unstable_by_key(|(_, done)| done.task);
        for (_, done) in &done {
            tasks[done.task].iter().zip(&done.counts).for_each(|(job, count)| counts[job.index] += count);
        }
        let mut unknowns = memory::collect(shares.iter().flat_map(|(tokens, _)| &tokens.unknowns).copied())?;
        memory::ensure(size_of_val(&unknowns[..]))?;
        unknowns.sort_by_key(|(text, _)| *text);
        let gathered = self.gather(&done, threads).map(|tokens| Tokens { unknowns, ..tokens });
        shares.into_iter().for_each(|(tokens, _)| self.buffers.recycle_worker_tokens(tokens));
        gathered
    }

    fn gather(&self, done: &[(&Tokens, &Done)], threads: usize) -> Result<Tokens> {
        let total = done.iter().map(|(_, done)| done.tokens.len()).sum();
        let threads = threads.min(total / COPY_TOKENS_PER_THREAD);
        let wanted = |yes: bool| if yes { total } else { 0 };
        let mut all = Tokens {
            ids: self.buffers.narrow.take(total)?,
            places: self.buffers.places.take(wanted(self.mode.places))?,
            margins: memory::zeroed(wanted(self.mode.margins))?,
            ..Tokens::default()
        };
        concatenate(done, |tokens| &tokens.ids, &mut all.ids, threads)?;
        concatenate(done, |tokens| &tokens.places, &mut all.places, threads)?;
        concatenate(done, |tokens| &tokens.margins, &mut all.margins, threads)?;
        if self.mode.strings {
            all.strings = memory::with_capacity(total)?;
            for token in done.iter().flat_map(|(tokens, done)| &tokens.strings[done.tokens.clone()]) {
                all.strings.push(memory::string(token)?);
            }
        }
        Ok(all)
    }
}

fn jobs<'a>(input: &'a Input, wanted: usize) -> impl Iterator<Item = Job<'a>> + Clone {
    input.samples.iter().enumerate().flat_map(move |(row, sample)| {
        // How a pair is cut depends on the full length of both texts.
        let wanted = if sample.second.is_none() { wanted } else { usize::MAX };
        let second = sample.second.clone().unwrap_or_default();
        sample.first.clone().zip(0..).chain(second.zip(0..)).map(move |(index, word)| {
            let (text, literal) =
                (input.texts[index], input.literal.get(index).map_or(&[][..], Vec::as_slice));
            Job {
                text,
                index,
                row,
                range: 0..text.units(),
                word: input.pre_split.then_some(word),
                literal,
                wanted,
            }
        })
    })
}

fn concatenate<T: Pod + Send + Sync>(
    done: &[(&Tokens, &Done)],
    list: fn(&Tokens) -> &[T],
    mut out: &mut [T],
    threads: usize,
) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let copies = done.iter().filter_map(move |(tokens, done)| {
        Some((&list(tokens)[done.tokens.clone()], out.split_off_mut(..done.tokens.len())?))
    });
    workers::for_each(threads, copies, |(from, to)| {
        to.copy_from_slice(from);
        Ok(())
    })
}
