"""`train`: counts the words of files, here or on a cluster, and learns from them."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Unpack

from ..._core import WordCounts
from ..._engine.options import check_threads
from ..._tokenizer import Tokenizer
from ...errors import ConfigError
from .._encoder import as_tokenizer
from .._read.discovery import find_inputs
from .._read.inputs import SEQUENCES, Files, Input, Reading, ReadingKeywords
from .._streams import Progress, read_inputs
from .sample import Sample

if TYPE_CHECKING:
    from ..._train.counting import Pipeline
    from ..._training import Extension, Training


def train(
    files: Files,
    vocab_size: int,
    *,
    preset: str | None = None,
    like: Any = None,
    extend: Any = None,
    special_tokens: Iterable[str] | None = None,
    min_frequency: int = 0,
    max_token_length: int | None = None,
    alphabet: Iterable[str] | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    revision: str | None = None,
    **reading: Unpack[ReadingKeywords],
) -> Tokenizer:
    """`tokenmill.train` on the documents of files. With `extend`, that tokenizer gains `vocab_size` tokens.

    A Dask `scheduler` spreads the counting over its workers, and the result is the same. The default
    preset is `sequences` for FASTA and FASTQ.
    """
    if revision is not None:
        if like is None and extend is None:
            raise ConfigError("revision goes with like or extend")
        like, extend = (it if it is None else as_tokenizer(it, revision) for it in (like, extend))
    inputs = find_inputs(files, how := Reading(**reading))
    options = special_tokens, min_frequency, max_token_length, alphabet
    learner = choose_learner(inputs, vocab_size, preset, like, extend, *options)
    counts, _ = count_files(learner.pipeline, inputs, how, threads, scheduler, progress)
    return learner.learn(counts, threads)


def choose_learner(
    inputs: list[Input],
    vocab_size: int,
    preset: str | None,
    like: Any,
    extend: Any,
    special_tokens: Iterable[str] | None,
    min_frequency: int,
    max_token_length: int | None,
    alphabet: Iterable[str] | None,
) -> "Training | Extension":
    from ..._train.presets import choose_blueprint
    from ..._training import Extension, Training

    if extend is None:
        if preset is None and like is None and inputs and all(it.format in SEQUENCES for it in inputs):
            preset = "sequences"
        blueprint = choose_blueprint(preset, like, special_tokens)
        return Training(blueprint, vocab_size, min_frequency, max_token_length, alphabet)
    if any(it is not None for it in (preset, like, special_tokens, alphabet)):
        raise ConfigError(
            "extend keeps its tokenizer as it is, so it takes no preset, like, special_tokens or alphabet"
        )
    return Extension(as_tokenizer(extend), vocab_size, min_frequency, max_token_length)


def count_files(
    pipeline: "Pipeline",
    inputs: list[Input],
    reading: Reading,
    threads: int | None,
    scheduler: str | None,
    progress: Progress | None,
) -> tuple[WordCounts, Sample]:
    sample = Sample()
    if scheduler:
        from .cluster import count_on_cluster

        each = check_threads(threads) or 1
        return count_on_cluster(scheduler, pipeline, inputs, reading, each, progress, sample), sample

    def texts() -> Iterator[list[str]]:
        # Parsing holds the GIL, so more threads are of use only in counting.
        for block, _, documents, _ in read_inputs(lambda *_: None, inputs, reading, 1, progress):
            sample.add(block, documents)
            yield list(documents.texts)

    return pipeline.count(texts(), threads), sample
