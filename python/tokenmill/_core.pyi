from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Buffer, disjoint_base

__all__ = [
    "VERSION",
    "Decoder",
    "DropInFront",
    "EncodingView",
    "Engine",
    "Front",
    "JsonTexts",
    "Model",
    "Options",
    "Splitter",
    "Stream",
    "Template",
    "WordCounts",
    "available_threads",
    "check_pattern",
    "crc32",
    "list_merges",
    "note_change",
    "respell_scores",
    "step_streams",
    "to_lists",
]

VERSION: str
_View = TypeVar("_View", bound=EncodingView)

def available_threads() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""

def check_pattern(source: str) -> None:
    """Raises `ConfigError` if it is no valid regex."""

def crc32(data: bytes, so_far: int) -> int:
    """The result of `zlib.crc32`, in a third of its time."""

def note_change() -> None:
    """Makes every `DropInFront` not ready."""

def list_merges(tokens: Sequence[str]) -> bytes: ...
def respell_scores(table: str) -> str:
    """Writes exact Unigram scores with digits that the reference reads back to those scores."""

def to_lists(rows: Iterable[Any]) -> list[list[int]]:
    """Rows of ids as lists that share their int objects."""

@final
class Options:
    """What a call asks for: the JSON form of `Options` in `rust/core/src/batch/options.rs`."""

    def __new__(cls, json: bytes) -> Self: ...
    def cut(self, sizes: NDArray[np.int64]) -> NDArray[np.int64]:
        """Applies the truncation to sizes: of each sample's first text, its second or -1, and its template.

        Each row of the result is a sample, and the start and end of what each of its two texts keeps.
        """

# A plan or a tuning is the JSON form of its type in `rust/core/src/plan.rs`.

@final
class Model:
    def __new__(cls, plan: bytes, vocab: Buffer, merges: Buffer) -> Self: ...

@final
class Splitter:
    def __new__(cls, plan: bytes, model: Model | None, tuning: bytes) -> Self:
        """Added tokens take their ids from `model`."""

    def normalize(self, text: str) -> str: ...
    def words(self, text: str) -> list[tuple[str, int, int]]:
        """Added tokens and the words that a model would see, each with its start and end in UTF-8 bytes."""

@final
class Template:
    def __new__(cls, plan: bytes) -> Self: ...

@final
class Decoder:
    def __new__(cls, plan: bytes) -> Self: ...
    def decode(self, tokens: list[str]) -> str: ...

@final
class Engine:
    def __new__(
        cls,
        splitter: Splitter,
        model: Model,
        template: Template,
        decoder: Decoder,
        tuning: bytes,
        previous: Engine | None,
    ) -> Self:
        """The splitter was made for this model. Tables of `previous` are shared where they still hold."""

    def encode(
        self,
        out: dict[str, Any],
        texts: Iterable[Any],
        pairs: Iterable[Any] | None,
        options: Options,
        threads: int | None,
        seed: int | None,
        pre_split: bool = False,
        literal: list[list[tuple[int, int]]] | None = None,
    ) -> None:
        """Puts an array for each column into `out`.

        Unless the options are rectangular, the arrays are flat and `row_splits` is added. With overflow,
        so is `overflow_to_sample_mapping`, and `tokens` and `windows` if asked for. An ellipsis among
        `pairs` marks a row with no second text. `literal` has, for each text, the ranges of characters, in
        order, in which special tokens do not match.
        """

    def encodings(
        self,
        cls: type[_View],
        source: Any,
        texts: Iterable[Any],
        pairs: Iterable[Any] | None,
        options: Options,
        threads: int | None,
        seed: int | None,
        pre_split: bool,
    ) -> list[_View]:
        """A `cls()` for each row. The options' columns are input_ids, token_type_ids and attention_mask."""

    def count(
        self,
        texts: Iterable[Any],
        pairs: Iterable[Any] | None,
        options: Options,
        threads: int | None,
        seed: int | None,
    ) -> NDArray[np.int64]: ...
    def unknowns(
        self, texts: Iterable[Any], options: Options, threads: int | None
    ) -> list[tuple[int, int, int, bool]]:
        """Row, start and end of each stretch that has no token, and whether it was dropped altogether."""

    def decode(self, ids: Iterable[Any], skip_special: bool, skip_ignored: bool = False) -> str: ...
    def decode_batch(
        self, rows: Iterable[Any], skip_special: bool, threads: int | None = None
    ) -> list[str]: ...
    def token_bytes(self, count: int) -> list[bytes]: ...
    def model_vocab(self) -> dict[str, int]: ...
    def added_ids(self) -> list[tuple[str, int]]: ...
    def vocab_size(self, with_added_tokens: bool) -> int: ...
    def largest_id(self) -> int | None: ...
    def token_to_id(self, token: str) -> int | None: ...
    def id_to_token(self, id: int) -> str | None: ...
    def unk_id(self) -> int | None: ...
    def verdicts(self) -> list[tuple[str, bool, str]]:
        """Each accelerator's name, whether it is on, and what it does or why it is off."""

@disjoint_base
class Front:
    def __new__(cls, engine: Engine) -> Self: ...
    def encode(
        self,
        text: str | bytes,
        pair: str | bytes | None = None,
        add_special_tokens: bool = True,
        *,
        max_length: int | None = None,
        split_special_tokens: bool = False,
        on_unknown: Literal["default", "error"] = "default",
        seed: int | None = None,
    ) -> list[int]:
        """The ids of one text or pair. Never pads, and truncates only to `max_length`."""

@final
class Stream:
    def __new__(
        cls,
        engine: Engine,
        prompt_ids: Iterable[Any],
        skip_special_tokens: bool,
        stop: list[str] = ...,
        include_stop: bool = False,
        stop_ids: list[int] = ...,
        holds_replacement: bool = False,
    ) -> Self: ...
    def step(self, token_id: int | Iterable[int]) -> str | None: ...
    def flush(self) -> str: ...
    @property
    def stopped(self) -> str | int | None: ...
    def __copy__(self) -> Self: ...
    def __deepcopy__(self, _memo: object, /) -> Self: ...

def step_streams(engine: Engine, streams: Iterable[Stream], ids: Iterable[Any]) -> list[str | None]: ...

@final
class WordCounts:
    """Each trainer takes the JSON form of its `Options` in `rust/train/`, and leaves nothing counted."""

    def __new__(cls) -> Self: ...
    def add_texts(
        self, splitter: Splitter, texts: Iterable[Any], threads: int | None, first_row: int, count_added: bool
    ) -> None:
        """Errors count rows from `first_row`, and spoil the counts. Added tokens may count as words."""

    def add_counts(self, counts: Mapping[str, int]) -> None: ...
    def to_dict(self) -> dict[str, int]:
        """In no particular order."""

    def __len__(self) -> int: ...
    def train_bpe(self, options: bytes, threads: int | None) -> tuple[list[str], list[tuple[int, int]]]:
        """The tokens by id, and the new merges by rank."""

    def train_word_level(self, options: bytes) -> list[str]: ...
    def train_unigram(self, options: bytes, threads: int | None) -> list[tuple[str, float]]: ...

@final
class JsonTexts(Sequence[str]):
    @staticmethod
    def read(data: bytes, field: str) -> JsonTexts | None:
        """The field of each line. None unless every line is an object that has it once, as a string."""

    @property
    def utf8_size(self) -> int: ...
    def __len__(self) -> int: ...
    def __getitem__(self, row: int, /) -> str: ...  # type: ignore[override]

@disjoint_base
class EncodingView:
    """A view of nothing, as it is when new or after `_forget`, asks its subclass's `_field(name)`."""

    _source: Any
    _row: int
    def __new__(cls, *_args: Any, **_kwargs: Any) -> Self: ...
    @property
    def ids(self) -> list[int]: ...
    @property
    def type_ids(self) -> list[int]: ...
    @property
    def attention_mask(self) -> list[int]: ...
    def __len__(self) -> int: ...
    def _forget(self) -> None: ...

@disjoint_base
class DropInFront:
    def __new__(cls, *_args: Any, **_kwargs: Any) -> Self: ...
    def _set_ready(self, engine: Engine | None, cls: type[EncodingView], context: Any) -> None: ...
    def encode(
        self, sequence: Any, pair: Any = None, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> Any:
        """If ready and given one str: a view whose source is `(context, sequence, add_special_tokens)`.

        Otherwise it calls its subclass's `_encode`.
        """
