//! Many texts to arrays: encode on threads, lay out the rows, and write each column once.

mod buffers;
mod locate;
mod options;
mod rows;
mod spread;
mod truncate;
mod worker;
mod write;

use std::sync::Arc;

use hashbrown::HashSet;

pub use buffers::{Buffers, Cells};
pub use options::{Column, Input, Options, Padding, Sample, SpecialText, Strategy, Truncation};

use crate::error::Result;
use crate::pipeline::Pipeline;
use crate::plan::{Content, Plan, Templates};
use crate::runtime::pool::Pool;
use crate::runtime::workers::Interrupt;
use crate::stages::sink::Unknown;
use crate::text::input::Text;
use rows::Rows;
use spread::Spread;
use worker::{Job, Mode, Scratch, Tokens, Worker};
use write::Writer;

/// How one call runs. None of it changes the result, but for the seed under dropout.
pub struct Run<'a> {
    pub threads: usize,
    pub seed: u64,
    pub interrupt: &'a Interrupt<'a>,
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
    templates: Templates,
    trims: bool,
    /// The ids of special tokens that the model's vocabulary holds too, less the unknown token.
    reserved: HashSet<u32>,
    task_bytes: usize,
    scratch: Pool<Box<Scratch>>,
    buffers: Arc<Buffers>,
}

impl Encoder {
    pub(crate) fn new(pipeline: Pipeline, plan: &Plan) -> Self {
        let specials = pipeline.added.all().iter().filter(|added| added.token.special).map(|added| added.id);
        let model = &pipeline.model;
        let layouts =
            plan.templates.kinds.as_flattened().iter().flat_map(|template| template.layouts.as_flattened());
        Self {
            reserved: specials
                .filter(|&id| model.vocab.token(id).is_some() && Some(id) != model.unk_id())
                .collect(),
            trims: layouts
                .flat_map(|layout| &layout.pieces)
                .any(|piece| matches!(&piece.content, Content::Text { trims, .. } if !trims.is_empty())),
            pipeline,
            templates: plan.templates.clone(),
            task_bytes: plan.tuning.task_bytes.max(1),
            scratch: Pool::per_thread(),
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

    pub fn encode(&self, input: &Input, options: &Options, run: &Run) -> Result<Output> {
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
            }
            Ok(cells)
        };
        let columns = options.columns.iter().map(column).collect::<Result<_>>()?;
        let strings = if options.tokens { writer.strings() } else { Vec::new() };
        self.buffers.recycle_tokens(tokens);
        let described = if options.windows { &rows.rows[..] } else { &[] };
        Ok(Output {
            windows: described
                .iter()
                .map(|row| [0, 1].map(|at| (row.texts[at].len(), row.are_overflow[at])))
                .collect(),
            columns,
            samples: rows.rows.iter().map(|row| row.sample).collect(),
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
        run: &Run,
        ids: &mut Vec<u32>,
    ) -> Result<()> {
        if run.threads > 1 {
            let options =
                Options { add_special_tokens, columns: vec![Column::InputIds], ..Options::default() };
            if let Some(Cells::Narrow(all)) =
                self.encode(&Input::singles(vec![text]), &options, run)?.columns.pop()
            {
                *ids = all;
            }
            return Ok(());
        }
        let mut scratch = self.scratch.lease(Box::default);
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
                Content::Fixed { ids: fixed, .. } => ids.extend_from_slice(fixed),
                Content::Text { .. } => {
                    let tokens = Tokens { ids: std::mem::take(ids), ..Tokens::default() };
                    let mut worker =
                        Worker::new(&self.pipeline, mode, &mut scratch, tokens, run.interrupt, true);
                    let result = worker.encode(&job);
                    *ids = worker.finish().ids;
                    result?;
                }
            }
        }
        Ok(())
    }

    /// The length of each sample's row, without keeping any ids.
    pub fn count(&self, input: &Input, options: &Options, run: &Run) -> Result<Vec<usize>> {
        let (_, bounds) = self
            .spread(Mode { discard: true, ..self.mode(options, false, run) }, run)
            .encode(input, self.wanted(options))?;
        Ok(Rows::new(&self.templates, input, &bounds, options)?.rows.iter().map(|row| row.len).collect())
    }

    /// Every stretch that the model has no token for, with the index of its text.
    pub fn unknowns(&self, input: &Input, options: &Options, run: &Run) -> Result<Vec<(usize, Unknown)>> {
        let mode =
            Mode { discard: true, places: true, list_unknowns: true, ..self.mode(options, false, run) };
        Ok(self.spread(mode, run).encode(input, usize::MAX)?.0.unknowns)
    }

    fn spread<'a>(&'a self, mode: Mode<'a>, run: &Run<'a>) -> Spread<'a> {
        let Self { pipeline, scratch, buffers, task_bytes, .. } = self;
        Spread {
            pipeline,
            scratch,
            buffers,
            mode,
            interrupt: run.interrupt,
            threads: run.threads,
            task_bytes: *task_bytes,
        }
    }

    #[inline]
    fn mode(&self, options: &Options, has_literal_ranges: bool, run: &Run) -> Mode<'_> {
        let offsets = options.columns.contains(&Column::OffsetMapping);
        let guards = has_literal_ranges || options.special_text == SpecialText::Literal;
        Mode {
            places: offsets
                || options.columns.contains(&Column::WordIds)
                || options.tokens
                || options.refuse_unknown
                || has_literal_ranges,
            margins: offsets && self.trims,
            strings: options.tokens,
            refuse_unknown: options.refuse_unknown,
            match_specials: options.special_text == SpecialText::Matched,
            reserved: Some(&self.reserved).filter(|reserved| guards && !reserved.is_empty()),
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
