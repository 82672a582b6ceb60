//! The compiled tokenizer, as Python calls it. `python/tokenmill/_core.pyi` describes each method.

use numpy::{PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PyString, PyType};
use tokenmill_core::{Column, Span};

use crate::errors::{EncodeError, OrRaise};
use crate::parts::{Decoder, Model, Splitter, Template, read_plan};
use crate::run::{Settings, run};
use crate::texts::Texts;
use crate::{arrays, decoding, encoding, objects, signals};

#[pyclass(frozen, module = "tokenmill._core")]
pub(crate) struct Options(tokenmill_core::Options);

#[pymethods]
impl Options {
    #[new]
    fn new(json: &[u8]) -> PyResult<Self> {
        let fault = |error| EncodeError::new_err(format!("an argument is out of range: {error}"));
        serde_json::from_slice(json).map(Self).map_err(fault)
    }

    fn cut<'py>(&self, sizes: PyReadonlyArray2<'py, i64>) -> PyResult<Bound<'py, PyAny>> {
        let truncation = self.0.truncation.filter(|_| sizes.shape()[1] == 3);
        let truncation = truncation.ok_or_else(|| EncodeError::new_err("there is nothing to cut"))?;
        let (table, size) = (sizes.as_array(), |size: i64| u32::try_from(size).ok().map(|it| it as usize));
        let samples = table.rows().into_iter();
        let samples = samples.map(|it| (size(it[0]).unwrap_or(0), size(it[1]), size(it[2]).unwrap_or(0)));
        let rows = tokenmill_core::cut(samples, &truncation).or_raise()?;
        arrays::int64(sizes.py(), rows.into_flattened()).call_method1("reshape", (-1, 5))
    }
}

#[pyclass(frozen, weakref, module = "tokenmill._core")]
pub(crate) struct Engine {
    pub core: tokenmill_core::Engine,
}

#[pymethods]
impl Engine {
    #[new]
    fn new(
        py: Python,
        splitter: &Splitter,
        model: &Model,
        template: &Template,
        decoder: &Decoder,
        tuning: &[u8],
        previous: Option<&Self>,
    ) -> PyResult<Self> {
        let (tuning, previous) = (read_plan(tuning)?, previous.map(|engine| &engine.core));
        let (splitter, model) = (splitter.0.clone(), model.0.clone());
        let core = py.detach(|| {
            tokenmill_core::Engine::new(
                splitter,
                model,
                template.0.clone(),
                decoder.0.clone(),
                tuning,
                previous,
            )
        });
        // An accelerator that is interrupted while it is built merely stays off.
        signals::raised().map_or(Ok(Self { core }), Err)
    }

    #[pyo3(signature = (out, texts, pairs, options, threads, seed, pre_split=false, literal=None))]
    #[expect(clippy::too_many_arguments)]
    fn encode(
        &self,
        out: &Bound<PyDict>,
        texts: &Bound<PyAny>,
        pairs: Option<&Bound<PyAny>>,
        options: &Bound<Options>,
        threads: Option<usize>,
        seed: Option<u64>,
        pre_split: bool,
        literal: Option<Vec<Vec<(u32, u32)>>>,
    ) -> PyResult<()> {
        let (py, options, encoder) = (out.py(), &options.get().0, &self.core.encoder);
        let texts = Texts::hold(texts, pairs, pre_split)?;
        let mut input = texts.input()?;
        let spans = |ranges: Vec<_>| ranges.into_iter().map(|(start, end)| Span { start, end }).collect();
        input.literal = literal.into_iter().flatten().map(spans).collect();
        let output = run(py, &self.core, input.cost(), Settings { threads, seed }, |run| {
            encoder.encode(&input, options, run)
        })?;
        let rows = output.samples.len();
        let cells = output.row_splits[rows];
        for (&column, values) in options.columns.iter().zip(output.columns) {
            let shape = [rows, if options.rectangular { cells / rows.max(1) } else { cells }, 2];
            let shape = &shape[usize::from(!options.rectangular)..1 + column.depth()];
            out.set_item(key(py, column), arrays::column(py, column, values, shape, encoder.buffers())?)?;
        }
        if !options.rectangular {
            out.set_item(intern!(py, "row_splits"), arrays::int64(py, output.row_splits))?;
        }
        if options.truncation.is_some_and(|truncation| truncation.overflow) {
            out.set_item(intern!(py, "overflow_to_sample_mapping"), arrays::int64(py, output.samples))?;
        }
        if options.windows {
            let window = |(tokens, is_overflow): (usize, bool)| {
                pair(objects::int(py, tokens as u32)?, boolean(py, is_overflow))
            };
            let windows = |&[first, second]: &[_; 2]| pair(window(first)?, window(second)?);
            out.set_item(intern!(py, "windows"), objects::list(py, output.windows.iter().map(windows))?)?;
        }
        if options.tokens {
            out.set_item(intern!(py, "tokens"), objects::strings(py, &output.tokens)?)?;
        }
        Ok(())
    }

    #[expect(clippy::too_many_arguments)]
    #[pyo3(signature = (cls, source, texts, pairs, options, threads, seed, pre_split))]
    fn encodings<'py>(
        &self,
        cls: &Bound<'py, PyType>,
        source: &Bound<PyAny>,
        texts: &Bound<PyAny>,
        pairs: Option<&Bound<PyAny>>,
        options: &Options,
        threads: Option<usize>,
        seed: Option<u64>,
        pre_split: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let texts = Texts::hold(texts, pairs, pre_split)?;
        let input = texts.input()?;
        let output = run(cls.py(), &self.core, input.cost(), Settings { threads, seed }, |run| {
            self.core.encoder.encode(&input, &options.0, run)
        })?;
        encoding::views(cls, source, output)
    }

    fn count<'py>(
        &self,
        texts: &Bound<'py, PyAny>,
        pairs: Option<&Bound<PyAny>>,
        options: &Bound<Options>,
        threads: Option<usize>,
        seed: Option<u64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, options) = (texts.py(), &options.get().0);
        let texts = Texts::hold(texts, pairs, false)?;
        let input = texts.input()?;
        let counts = run(py, &self.core, input.cost(), Settings { threads, seed }, |run| {
            self.core.encoder.count(&input, options, run)
        })?;
        Ok(arrays::int64(py, counts))
    }

    fn unknowns<'py>(
        &self,
        texts: &Bound<'py, PyAny>,
        options: &Bound<Options>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, options) = (texts.py(), &options.get().0);
        let texts = Texts::hold(texts, None, false)?;
        let input = texts.input()?;
        let unknowns = run(py, &self.core, input.cost(), Settings { threads, seed: Some(0) }, |run| {
            self.core.encoder.unknowns(&input, options, run)
        })?;
        let int = |value| objects::int(py, value);
        objects::list(
            py,
            unknowns.iter().map(|(row, it)| {
                objects::tuple(
                    py,
                    [int(*row as u32)?, int(it.span.start)?, int(it.span.end)?, boolean(py, it.dropped)],
                )
            }),
        )
    }

    #[pyo3(signature = (ids, skip_special, skip_ignored=false))]
    fn decode<'py>(
        &self,
        ids: &Bound<'py, PyAny>,
        skip_special: bool,
        skip_ignored: bool,
    ) -> PyResult<Bound<'py, PyString>> {
        decoding::one(&self.core.detokenizer, ids, skip_special, skip_ignored)
    }

    #[pyo3(signature = (rows, skip_special, threads=None))]
    fn decode_batch<'py>(
        &self,
        rows: &Bound<'py, PyAny>,
        skip_special: bool,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyList>> {
        decoding::many(&self.core.detokenizer, rows, skip_special, threads)
    }

    fn token_bytes<'py>(&self, py: Python<'py>, count: u32) -> PyResult<Bound<'py, PyList>> {
        objects::list(
            py,
            (0..count).map(|id| objects::bytes(py, &self.core.detokenizer.token_bytes(id).or_raise()?)),
        )
    }

    fn model_vocab<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let vocab = PyDict::new(py);
        let mut tokens = self.core.model().tokens();
        tokens
            .try_for_each(|(token, id)| vocab.set_item(objects::string(py, token)?, objects::int(py, id)?))?;
        Ok(vocab)
    }

    fn added_ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let tokens = self.core.added_tokens().iter();
        objects::list(
            py,
            tokens.map(|added| {
                pair(objects::string(py, &added.token.content)?.into_any(), objects::int(py, added.id)?)
            }),
        )
    }

    fn vocab_size(&self, with_added_tokens: bool) -> usize {
        self.core.vocab_size(with_added_tokens)
    }

    fn largest_id(&self) -> Option<u32> {
        let added = self.core.added_tokens().iter().map(|added| added.id);
        self.core.model().tokens().map(|(_, id)| id).chain(added).max()
    }

    fn token_to_id(&self, token: &Bound<PyString>) -> Option<u32> {
        self.core.token_to_id(token.to_str().ok()?)
    }

    fn id_to_token(&self, id: u32) -> Option<&str> {
        self.core.id_to_token(id)
    }

    fn unk_id(&self) -> Option<u32> {
        self.core.model().unk_id()
    }

    fn verdicts(&self) -> Vec<(String, bool, &str)> {
        let name = |accelerator| serde_json::json!(accelerator).as_str().unwrap_or_default().to_owned();
        self.core.verdicts().iter().map(|it| (name(it.accelerator), it.active, it.detail.as_str())).collect()
    }
}

fn boolean(py: Python<'_>, value: bool) -> Bound<'_, PyAny> {
    PyBool::new(py, value).to_owned().into_any()
}

fn pair<'py>(first: Bound<'py, PyAny>, second: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    objects::tuple(first.py(), [first, second]).map(Bound::into_any)
}

fn key(py: Python<'_>, column: Column) -> &Bound<'_, PyString> {
    match column {
        Column::InputIds => intern!(py, "input_ids"),
        Column::TokenTypeIds => intern!(py, "token_type_ids"),
        Column::AttentionMask => intern!(py, "attention_mask"),
        Column::SpecialTokensMask => intern!(py, "special_tokens_mask"),
        Column::OffsetMapping => intern!(py, "offset_mapping"),
        Column::WordIds => intern!(py, "word_ids"),
        Column::SequenceIds => intern!(py, "sequence_ids"),
    }
}
