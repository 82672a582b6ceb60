"""`train`: counts the words of files, here or on a cluster, and learns from them."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Unpack

from ..._core import WordCounts
from ..._engine.options import check_threads
from ..._tokenizer import Tokenizer
from ..._train import DEFAULT_PRESET
from ...errors import ConfigError
from .._encoder import as_tokenizer
from .._read.discovery import find_inputs
from .._read.inputs import Files, Reading, ReadingKeywords
from .._streams import Progress, read_inputs
from .sample import Sample

if TYPE_CHECKING:
    from ..._train.counting import Pipeline
    from ..._training import Extension, Training


def train(
    files: Files,
    vocab_size: int,
    *,
    preset: str = DEFAULT_PRESET,
    like: Any = None,
    extend: Any = None,
    special_tokens: Iterable[str] | None = None,
    min_frequency: int = 0,
    max_token_length: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    revision: str | None = None,
    **reading: Unpack[ReadingKeywords],
) -> Tokenizer:
    """`tokenmill.train` on the documents of files. With `extend`, that tokenizer gains `vocab_size` tokens.

    A Dask `scheduler` spreads the counting over its workers, and the result is the same.
    """
    if revision is not None:
        if like is None and extend is None:
            raise ConfigError("revision goes with like or extend")
        like, extend = (it if it is None else as_tokenizer(it, revision) for it in (like, extend))
    learner = choose_learner(
        vocab_size, preset, like, extend, special_tokens, min_frequency, max_token_length
    )
    counts, _ = count_files(learner.pipeline, files, Reading(**reading), threads, scheduler, progress)
    return learner.learn(counts, threads)


def choose_learner(
    vocab_size: int,
    preset: str,
    like: Any,
    extend: Any,
    special_tokens: Iterable[str] | None,
    min_frequency: int,
    max_token_length: int | None,
) -> "Training | Extension":
    from ..._train.presets import choose_blueprint
    from ..._training import Extension, Training

    if extend is None:
        return Training(
            choose_blueprint(preset, like, special_tokens), vocab_size, min_frequency, max_token_length
        )
    if preset != DEFAULT_PRESET or like is not None or special_tokens is not None:
        raise ConfigError(
            "extend keeps its tokenizer as it is, so it takes no preset, like or special_tokens"
        )
    return Extension(as_tokenizer(extend), vocab_size, min_frequency, max_token_length)


def count_files(
    pipeline: "Pipeline",
    files: Files,
    reading: Reading,
    threads: int | None,
    scheduler: str | None,
    progress: Progress | None,
) -> tuple[WordCounts, Sample]:
    inputs, sample = find_inputs(files, reading), Sample()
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
