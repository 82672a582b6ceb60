"""The arguments of a call, checked once and compiled for the core."""

import functools
import operator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._config.document import Json
from .._config.schema import Config, Padding, Truncation
from .._core import Options
from .._serialize import serialize
from ..errors import EncodeError
from .templates import sets_type_ids

T = TypeVar("T")

STRATEGIES = {"LongestFirst": "longest_first", "OnlyFirst": "only_first", "OnlySecond": "only_second"}


def compile_options(**fields: object) -> Options:
    return Options(serialize(fields))


def choice(name: str, value: T, *allowed: object) -> T:
    if value not in allowed:
        raise EncodeError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value


def whole(name: str, value: Any, least: int = 0, most: int = 2**63 - 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an int, not {type(value).__name__}") from None
    if not least <= number <= most:
        raise EncodeError(f"{name} must be from {least} to {most}, not {number}")
    return number


def check_threads(threads: int | None) -> int | None:
    return threads if threads is None else whole("threads", threads, least=1)


def check_seed(seed: int | None) -> int | None:
    return seed if seed is None else whole("seed", seed, most=2**64 - 1)


def check_token(token: object) -> str:
    if not isinstance(token, str):
        raise TypeError(f"a token is a str, not {type(token).__name__}")
    try:
        token.encode()
    except UnicodeEncodeError:
        raise EncodeError(f"the token {token!r:.80} has half a surrogate pair") from None
    return token


def text_fields(add_special_tokens: object, split_special_tokens: object, on_unknown: str) -> Json:
    return {
        "add_special_tokens": bool(add_special_tokens),
        "special_text": "literal" if split_special_tokens else "matched",
        "refuse_unknown": choice("on_unknown", on_unknown, "default", "error") == "error",
    }


@functools.lru_cache(maxsize=256, typed=True)
def ragged(
    add_special_tokens: bool,
    split_special_tokens: bool,
    on_unknown: str,
    max_length: int | None = None,
    offsets: bool = False,
    tokens: bool = False,
    cuts_left: bool = False,
) -> Options:
    """For the calls that never pad, and ignore the file's truncation."""
    cut = {"strategy": "longest_first", "left": cuts_left, "stride": 0, "overflow": False}
    return compile_options(
        **text_fields(add_special_tokens, split_special_tokens, on_unknown),
        truncation=None if max_length is None else {"max_length": whole("max_length", max_length), **cut},
        columns=["input_ids", "offset_mapping"] if offsets else ["input_ids"],
        tokens=tokens,
    )


class Call(NamedTuple):
    """The arguments of `Tokenizer.__call__` that decide its options."""

    has_pairs: bool = False
    add_special_tokens: bool = True
    padding: bool | str | None = None
    pad_id: int | None = None
    padding_side: str | None = None
    pad_to_multiple_of: int | None = None
    truncation: bool | str | None = None
    max_length: int | None = None
    truncation_side: str | None = None
    return_overflowing_tokens: bool = False
    stride: int | None = None
    return_tensors: str = "np"
    dtype: Any = None
    return_token_type_ids: bool | None = None
    return_special_tokens_mask: bool = False
    return_offsets_mapping: bool = False
    return_word_ids: bool = False
    split_special_tokens: bool = False
    on_unknown: str = "default"


def shape_of(
    config: Config, pad_id: int | None, call: Call
) -> tuple[Json | None, Json | None, np.dtype[Any] | None]:
    """The core's truncation and padding, and the type of the arrays if it is not int64."""
    return _truncation(config, call), _padding(config, pad_id, call), _integer_type(call.dtype)


def for_targets(config: Config, call: Call) -> Call:
    """The call that encodes the `text_target` of another. Its padding is replaced, so any id serves."""
    cut = _truncation(config, call)
    return Call(
        add_special_tokens=call.add_special_tokens,
        padding=call.padding,
        pad_id=0,
        padding_side=call.padding_side,
        pad_to_multiple_of=call.pad_to_multiple_of,
        truncation=cut is not None,
        max_length=call.max_length,
        truncation_side=call.truncation_side,
        split_special_tokens=call.split_special_tokens,
        on_unknown=call.on_unknown,
    )


def columns_of(config: Config, call: Call) -> list[str]:
    """The fields of tokens that a call gives. Collators and mappers give the same."""
    type_ids = call.return_token_type_ids
    if type_ids is None:
        type_ids = call.has_pairs and sets_type_ids(config.post_processor)
    columns = {
        "input_ids": True,
        "token_type_ids": type_ids,
        "attention_mask": True,
        "special_tokens_mask": call.return_special_tokens_mask,
        "offset_mapping": call.return_offsets_mapping,
        "word_ids": call.return_word_ids,
        "sequence_ids": call.return_word_ids,
    }
    return [column for column, is_wanted in columns.items() if is_wanted]


def rectangular(config: Config, pad_id: int | None, call: Call) -> tuple[Options, np.dtype[Any] | None]:
    """The options, and the type to cast the arrays to if it is not int64."""
    choice("return_tensors", call.return_tensors, "np", "pt")
    truncation, padding, narrow_type = shape_of(config, pad_id, call)
    options = compile_options(
        **text_fields(call.add_special_tokens, call.split_special_tokens, call.on_unknown),
        truncation=truncation,
        padding=padding,
        columns=columns_of(config, call),
        rectangular=True,
        wide=True,
    )
    return options, narrow_type


def _integer_type(dtype: Any) -> np.dtype[Any] | None:
    if type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.")
    found: np.dtype[Any] = np.dtype(np.int64 if dtype is None else dtype)
    if found.kind not in "iu":
        raise TypeError(f"dtype must be an integer type, not {found}")
    return None if found == np.int64 else found


def is_left(name: str, side: str | None, saved: Padding | Truncation | None) -> bool:
    if side is None:
        return saved is not None and saved.direction == "Left"
    return choice(name, side, "left", "right") == "left"


def _truncation(config: Config, call: Call) -> Json | None:
    saved, strategy = config.truncation, call.truncation
    choice("truncation", strategy, None, True, False, "do_not_truncate", *STRATEGIES.values())
    if strategy is None and (saved or call.max_length is not None):
        strategy = STRATEGIES[saved.strategy] if saved else True
    if call.stride and not call.return_overflowing_tokens:
        raise EncodeError("stride needs return_overflowing_tokens=True")
    # Checked even where it has nothing to act on.
    left = is_left("truncation_side", call.truncation_side, saved)
    if not strategy or strategy == "do_not_truncate":
        if call.stride:
            raise EncodeError("stride needs truncation")
        if call.max_length is not None and call.padding != "max_length":
            raise EncodeError("max_length needs truncation, or padding='max_length'")
        return None
    max_length = saved.max_length if call.max_length is None and saved else call.max_length
    if max_length is None:
        raise EncodeError("truncation needs max_length, since the file sets none")
    stride = (saved.stride if saved else 0) if call.stride is None else whole("stride", call.stride)
    return {
        "max_length": whole("max_length", max_length),
        "strategy": strategy if isinstance(strategy, str) else "longest_first",
        "left": left,
        "stride": stride if call.return_overflowing_tokens else 0,
        "overflow": bool(call.return_overflowing_tokens),
    }


def _padding(config: Config, pad_id: int | None, call: Call) -> Json | None:
    saved = config.padding
    strategy = choice("padding", call.padding, None, True, False, "longest", "max_length", "do_not_pad")
    left = is_left("padding_side", call.padding_side, saved)
    if strategy in (False, "do_not_pad"):
        if call.pad_to_multiple_of:
            raise EncodeError("pad_to_multiple_of needs padding")
        return None
    length = saved.length if saved and strategy is None else None
    if length is not None and whole("max_length", call.max_length or 0) > length:
        # The file's fixed length could not hold the rows.
        length = None
    if strategy == "max_length":
        lengths = [call.max_length, saved.length if saved else None]
        lengths += [config.truncation.max_length] if config.truncation else []
        length = next((length for length in lengths if length is not None), None)
        if length is None:
            raise EncodeError("padding='max_length' needs max_length, since the file sets none")
    multiple = (
        saved.pad_to_multiple_of if saved and call.pad_to_multiple_of is None else call.pad_to_multiple_of
    )
    return {
        "length": None if length is None else whole("max_length", length),
        "multiple_of": whole("pad_to_multiple_of", multiple or 0),
        "left": left,
        "id": pad_id if call.pad_id is None else whole("pad_id", call.pad_id, most=2**32 - 1),
        "type_id": saved.pad_type_id if saved else 0,
        "token": "",
    }
