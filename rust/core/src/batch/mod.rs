//! Many texts to arrays: encode on threads, lay out the rows, and write each column once.

mod buffers;
mod locate;
mod options;
mod rows;
mod spread;
mod tokens;
mod truncate;
mod worker;
mod write;

use std::sync::Arc;

pub use buffers::{Buffers, Cells};
pub use options::{Column, Input, Options, Padding, Sample, SpecialText, Strategy, Truncation};
pub use truncate::cut;

use crate::error::Result;
use crate::pipeline::Pipeline;
use crate::plan::{Content, Templates, Tuning};
use crate::runtime::memory;
use crate::runtime::pool::Pool;
use crate::stages::sink::Unknown;
use crate::text::input::Text;
use rows::Rows;
use spread::Spread;
use tokens::{Mode, Tokens};
use worker::{Job, Worker, WorkerMemory};
use write::Writer;

/// How one call runs. None of it changes the result, but for the seed under dropout.
#[derive(Clone, Copy)]
pub struct Run {
    pub threads: usize,
    pub seed: u64,
}

pub struct Output {
    /// Flat, in the order of [`Options::columns`].
    pub columns: Vec<Cells>,
    /// Where each row starts, and where the last one ends.
    pub row_splits: Vec<usize>,
    /// For each row, the sample that it came from.
    pub samples: Vec<usize>,
    pub tokens: Vec<String>,
    /// For each row and each of its two texts: the tokens of its window, and whether that is overflow.
    pub windows: Vec<[(usize, bool); 2]>,
}

pub struct Encoder {
    pub(crate) pipeline: Pipeline,
    templates: Arc<Templates>,
    trims: bool,
    task_bytes: usize,
    memories: Pool<Box<WorkerMemory>>,
    buffers: Arc<Buffers>,
}

impl Encoder {
    pub(crate) fn new(pipeline: Pipeline, templates: Arc<Templates>, tuning: &Tuning) -> Self {
        let layouts =
            templates.kinds.as_flattened().iter().flat_map(|template| template.layouts.as_flattened());
        Self {
            trims: layouts
                .flat_map(|layout| &layout.pieces)
                .any(|piece| matches!(&piece.content, Content::Text { trims, .. } if !trims.is_empty())),
            pipeline,
            templates,
            task_bytes: tuning.task_bytes.max(1),
            memories: Pool::per_thread(),
            buffers: Arc::new(Buffers::new()),
        }
    }

    /// Where to return the [`Cells`] of an output.
    pub fn buffers(&self) -> &Arc<Buffers> {
        &self.buffers
    }

    /// Whether so much text could use a second thread.
    pub fn is_worth_threads(&self, units: usize) -> bool {
        units >= self.task_bytes
    }

    pub fn encode(&self, input: &Input, options: &Options, run: Run) -> Result<Output> {
        let (mut tokens, bounds) = self
            .spread(self.mode(options, !input.literal.is_empty(), run), run)
            .encode(input, self.wanted(options))?;
        let rows = Rows::new(&self.templates, input, &bounds, options)?;
        let bare =
            !options.wide && tokens.ids.len() * 4 >= tokens.ids.capacity() && rows.are_bare(tokens.ids.len());
        let mut bare_ids = bare.then(|| std::mem::take(&mut tokens.ids));
        let writer =
            Writer { rows: &rows, tokens: &tokens, padding: options.padding.as_ref(), threads: run.threads };
        let column = |&column: &Column| {
            let len = rows.cells() * column.depth();
            let mut cells = match bare_ids.take_if(|_| column == Column::InputIds) {
                Some(ids) => return Ok(Cells::Narrow(ids)),
                None if options.wide => Cells::Wide(self.buffers.wide.take(len)?),
                None => Cells::Narrow(self.buffers.narrow.take(len)?),
            };
            match &mut cells {
                Cells::Narrow(cells) => writer.fill(column, cells),
                Cells::Wide(cells) => writer.fill(column, cells),
            }?;
            Ok(cells)
        };
        let columns = options.columns.iter().map(column).collect::<Result<_>>()?;
        let strings = if options.tokens { writer.strings()? } else { Vec::new() };
        self.buffers.recycle_tokens(tokens);
        let described = if options.windows { &rows.rows[..] } else { &[] };
        Ok(Output {
            windows: memory::collect(
                described.iter().map(|row| [0, 1].map(|at| (row.texts[at].len(), row.are_overflow[at]))),
            )?,
            columns,
            samples: memory::collect(rows.rows.iter().map(|row| row.sample))?,
            row_splits: rows.splits,
            tokens: strings,
        })
    }

    /// The ids of one text under default options, without the set-up of a batch. They replace `ids`.
    #[inline]
    pub fn encode_one(
        &self,
        text: Text,
        add_special_tokens: bool,
        run: Run,
        ids: &mut Vec<u32>,
    ) -> Result<()> {
        if run.threads > 1 {
            let options =
                Options { add_special_tokens, columns: vec![Column::InputIds], ..Options::default() };
            if let Some(Cells::Narrow(all)) =
                self.encode(&Input::singles(vec![text])?, &options, run)?.columns.pop()
            {
                *ids = all;
            }
            return Ok(());
        }
        let mut memory = self.memories.lease(Box::default);
        let mode = Mode { match_specials: true, seed: run.seed, ..Mode::default() };
        let job = Job {
            text,
            index: 0,
            row: 0,
            range: 0..text.units(),
            word: None,
            literal: &[],
            wanted: usize::MAX,
        };
        ids.clear();
        for piece in &self.templates.get(false, add_special_tokens)?.layouts[0][0].pieces {
            match &piece.content {
                Content::Fixed { ids: fixed, .. } => {
                    ids.try_reserve(fixed.len()).map(|()| ids.extend_from_slice(fixed))?
                }
                Content::Text { .. } => {
                    let tokens = Tokens { ids: std::mem::take(ids), ..Tokens::default() };
                    let mut worker = Worker::new(&self.pipeline, mode, &mut memory, tokens);
                    let result = worker.encode(&job, None);
                    *ids = worker.finish().ids;
                    result?;
                }
            }
        }
        Ok(())
    }

    /// The length of each sample's row, without keeping any ids.
    pub fn count(&self, input: &Input, options: &Options, run: Run) -> Result<Vec<usize>> {
        let (_, bounds) = self
            .spread(Mode { discard: true, by_lengths: false, ..self.mode(options, false, run) }, run)
            .encode(input, self.wanted(options))?;
        memory::collect(Rows::new(&self.templates, input, &bounds, options)?.rows.iter().map(|row| row.len))
    }

    /// Every stretch that the model has no token for, with the index of its text.
    pub fn unknowns(&self, input: &Input, options: &Options, run: Run) -> Result<Vec<(usize, Unknown)>> {
        let mode = Mode {
            discard: true,
            places: true,
            by_lengths: false,
            list_unknowns: true,
            ..self.mode(options, false, run)
        };
        Ok(self.spread(mode, run).encode(input, usize::MAX)?.0.unknowns)
    }

    fn spread(&self, mode: Mode, run: Run) -> Spread<'_> {
        let Self { pipeline, memories, buffers, task_bytes, .. } = self;
        Spread { pipeline, memories, buffers, mode, threads: run.threads, task_bytes: *task_bytes }
    }

    #[inline]
    fn mode(&self, options: &Options, has_literal_ranges: bool, run: Run) -> Mode {
        let offsets = options.columns.contains(&Column::OffsetMapping);
        let must_track = options.columns.contains(&Column::WordIds)
            || options.tokens
            || options.refuse_unknown
            || has_literal_ranges;
        // Special tokens that are hidden may leave their text without any.
        let guarded = options.special_text == SpecialText::Literal;
        let may_drop = guarded && self.pipeline.has_reserved();
        Mode {
            places: offsets || must_track,
            by_lengths: offsets && !must_track && !self.trims && !may_drop && self.pipeline.lengths.is_some(),
            margins: offsets && self.trims,
            strings: options.tokens,
            refuse_unknown: options.refuse_unknown,
            match_specials: options.special_text == SpecialText::Matched,
            is_rendered: has_literal_ranges,
            has_dummy_spaces: options.has_dummy_spaces,
            guarded,
            seed: run.seed,
            ..Mode::default()
        }
    }

    /// How many tokens of a single text decide its row. All, if what is cut off could still raise an error.
    fn wanted(&self, options: &Options) -> usize {
        let may_stop = !options.refuse_unknown && !self.pipeline.model.can_fail();
        let truncation =
            options.truncation.filter(|truncation| may_stop && !truncation.left && !truncation.overflow);
        truncation.map_or(usize::MAX, |truncation| truncation.max_length.saturating_add(1))
    }
}
