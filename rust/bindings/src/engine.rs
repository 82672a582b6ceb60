//! The compiled tokenizer, as Python calls it. `python/tokenmill/_core.pyi` describes each method.

use pyo3::buffer::PyBuffer;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use tokenmill_core::{Column, Span};

use crate::errors::{EncodeError, OrRaise};
use crate::ids::Reader;
use crate::run::{Settings, run};
use crate::texts::Texts;
use crate::{arrays, borrow};

#[pyclass(frozen, module = "tokenmill._core")]
pub(crate) struct Options(tokenmill_core::Options);

#[pymethods]
impl Options {
    #[new]
    fn new(json: &[u8]) -> PyResult<Self> {
        let fault = |error| EncodeError::new_err(format!("an argument is out of range: {error}"));
        serde_json::from_slice(json).map(Self).map_err(fault)
    }
}

#[pyclass(frozen, module = "tokenmill._core")]
pub(crate) struct Engine {
    pub core: tokenmill_core::Engine,
}

#[pymethods]
impl Engine {
    #[new]
    fn new(py: Python, plan: &[u8], vocab: PyBuffer<u8>, merges: PyBuffer<u8>) -> PyResult<Self> {
        let (vocab, merges) = (borrow::bytes(&vocab)?, borrow::bytes(&merges)?);
        let core = py.detach(|| tokenmill_core::Engine::from_json(plan, vocab, merges)).or_raise()?;
        Ok(Self { core })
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
            out.set_item(intern!(py, "windows"), output.windows)?;
        }
        if options.tokens {
            out.set_item(intern!(py, "tokens"), output.tokens)?;
        }
        Ok(())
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

    fn unknowns(
        &self,
        texts: &Bound<PyAny>,
        options: &Bound<Options>,
        threads: Option<usize>,
    ) -> PyResult<Vec<(usize, u32, u32, bool)>> {
        let (py, options) = (texts.py(), &options.get().0);
        let texts = Texts::hold(texts, None, false)?;
        let input = texts.input()?;
        let unknowns = run(py, &self.core, input.cost(), Settings { threads, seed: Some(0) }, |run| {
            self.core.encoder.unknowns(&input, options, run)
        })?;
        Ok(unknowns.iter().map(|(row, it)| (*row, it.span.start, it.span.end, it.dropped)).collect())
    }

    fn decode<'py>(&self, ids: &Bound<'py, PyAny>, skip_special: bool) -> PyResult<Bound<'py, PyString>> {
        self.decode_row(ids.py(), Reader::default().read(ids, None)?, skip_special, &mut Vec::new())
    }

    fn decode_batch<'py>(
        &self,
        rows: &Bound<'py, PyAny>,
        skip_special: bool,
    ) -> PyResult<Vec<Bound<'py, PyString>>> {
        let (py, mut reader, mut buffer) = (rows.py(), Reader::default(), Vec::new());
        let decode = |(row, ids): (usize, PyResult<Bound<PyAny>>)| {
            if row % 256 == 255 {
                py.check_signals()?;
            }
            self.decode_row(py, reader.read(&ids?, Some(row))?, skip_special, &mut buffer)
        };
        rows.try_iter()?.enumerate().map(decode).collect()
    }

    fn model_vocab<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let vocab = PyDict::new(py);
        self.core.model_vocab().try_for_each(|(token, id)| vocab.set_item(token, id))?;
        Ok(vocab)
    }

    fn added_ids(&self) -> Vec<(&str, u32)> {
        self.core.added_tokens().iter().map(|added| (added.token.content.as_str(), added.id)).collect()
    }

    fn vocab_size(&self, with_added_tokens: bool) -> usize {
        if with_added_tokens { self.core.vocab_size() } else { self.core.model_vocab_size() }
    }

    fn largest_id(&self) -> Option<u32> {
        let added = self.core.added_tokens().iter().map(|added| added.id);
        self.core.model_vocab().map(|(_, id)| id).chain(added).max()
    }

    fn token_to_id(&self, token: &Bound<PyString>) -> Option<u32> {
        self.core.token_to_id(token.to_str().ok()?)
    }

    fn id_to_token(&self, id: u32) -> Option<&str> {
        self.core.id_to_token(id)
    }

    fn unk_id(&self) -> Option<u32> {
        self.core.unk_id()
    }

    fn verdicts(&self) -> Vec<(String, bool, &str)> {
        let name = |accelerator| serde_json::json!(accelerator).as_str().unwrap_or_default().to_owned();
        self.core.verdicts().iter().map(|it| (name(it.accelerator), it.active, it.detail.as_str())).collect()
    }
}

impl Engine {
    fn decode_row<'py>(
        &self,
        py: Python<'py>,
        ids: &[u32],
        skip_special: bool,
        buffer: &mut Vec<u8>,
    ) -> PyResult<Bound<'py, PyString>> {
        let text = self.core.decode(ids, skip_special, buffer).or_raise()?;
        PyString::from_bytes(py, text.as_bytes())
    }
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
