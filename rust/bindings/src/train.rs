//! Word counts, and the trainers that take them.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyMapping, PyString};
use tokenmill_core::runtime::interrupt;
use tokenmill_train::{Counter, bpe, unigram, word_level};

use crate::errors::{EncodeError, OrRaise};
use crate::objects;
use crate::parts::{Splitter, read_plan};
use crate::run::{detached, threads_or_default};
use crate::texts::Texts;

/// Less text than this is counted sooner than a thread starts.
const THREAD_UNITS: usize = 1 << 17;

#[pyclass(module = "tokenmill._core")]
pub(crate) struct WordCounts(Counter);

#[pymethods]
impl WordCounts {
    #[new]
    fn new() -> PyResult<Self> {
        Counter::new().map(Self).or_raise()
    }

    fn add_texts(
        &mut self,
        splitter: &Splitter,
        texts: &Bound<PyAny>,
        threads: Option<usize>,
        first_row: usize,
        count_added: bool,
    ) -> PyResult<()> {
        let (py, held) = (texts.py(), Texts::hold(texts, None, false)?);
        let input = held.input_from(first_row)?;
        let threads = threads_or_default(py, threads)?.min(input.cost() / THREAD_UNITS);
        detached(py, input.cost(), || {
            self.0.add_texts(&splitter.0, &input.texts, threads, first_row, count_added)
        })
    }

    fn add_counts(&mut self, counts: &Bound<PyMapping>) -> PyResult<()> {
        let words = self.0.words().or_raise()?;
        for item in counts.call_method0("items")?.try_iter()? {
            let (word, count): (Bound<PyAny>, Bound<PyAny>) = item?.extract()?;
            let fault = |cause| EncodeError::new_err(format!("the count of {word:?}: {cause}"));
            let text =
                word.cast::<PyString>()?.to_str().map_err(|_| fault("the word has half a surrogate pair"))?;
            let count = count.extract().map_err(|_| fault("a count is an int from 0 to 2^64 - 1"))?;
            words.add(text, count).and_then(|()| interrupt::tick(64)).or_raise()?;
        }
        Ok(())
    }

    #[pyo3(name = "to_dict")]
    fn counts<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let counts = PyDict::new(py);
        for (word, count) in detached(py, usize::MAX, || self.0.words())?.iter() {
            counts.set_item(objects::string(py, word)?, objects::int(py, count)?)?;
            interrupt::tick(64).or_raise()?;
        }
        Ok(counts)
    }

    fn __len__(&mut self, py: Python) -> PyResult<usize> {
        detached(py, usize::MAX, || self.0.words().map(|words| words.len()))
    }

    #[pyo3(signature = (options, threads))]
    fn train_bpe<'py>(
        &mut self,
        py: Python<'py>,
        options: &[u8],
        threads: Option<usize>,
    ) -> PyResult<(Bound<'py, PyList>, Bound<'py, PyList>)> {
        // Each merge waits for the one before.
        let (options, _) = (read_plan(options)?, threads);
        let trained = detached(py, usize::MAX, || bpe::train(self.0.take_words()?, &options))?;
        let merge = |&[left, right]: &[u32; 2]| {
            objects::tuple(py, [objects::int(py, left)?, objects::int(py, right)?])
        };
        Ok((objects::strings(py, &trained.tokens)?, objects::list(py, trained.merges.iter().map(merge))?))
    }

    fn train_word_level<'py>(&mut self, py: Python<'py>, options: &[u8]) -> PyResult<Bound<'py, PyList>> {
        let options = read_plan(options)?;
        objects::strings(
            py,
            &detached(py, usize::MAX, || word_level::train(&self.0.take_words()?, &options))?,
        )
    }

    #[pyo3(signature = (options, threads))]
    fn train_unigram<'py>(
        &mut self,
        py: Python<'py>,
        options: &[u8],
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (options, threads) = (read_plan(options)?, threads_or_default(py, threads)?);
        let tokens = detached(py, usize::MAX, || unigram::train(self.0.take_words()?, &options, threads))?;
        let row = |(token, score): &(String, f64)| {
            objects::tuple(py, [objects::string(py, token)?.into_any(), objects::float(py, *score)?])
        };
        objects::list(py, tokens.iter().map(row))
    }
}
