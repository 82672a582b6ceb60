"""Calls the engine for a tokenizer, at once or on a thread, and raises as the reference does."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from .._config import schema
from ..errors import TokenmillError
from ._arguments import as_in_reference
from ._encoding import Encoding
from ._lazy import LazyFields
from ._post_process import post_process
from ._text import byte_starts

T = TypeVar("T")


def run(call: Callable[..., T], *arguments: Any) -> T:
    try:
        return call(*arguments)
    except TokenmillError as error:
        raise as_in_reference(error) from None


def encodings_of(fields: LazyFields) -> list[Encoding]:
    return run(fields.views, Encoding)


def in_thread(call: Callable[..., T], *arguments: Any) -> "asyncio.Future[T]":
    return asyncio.get_running_loop().run_in_executor(None, call, *arguments)


def with_byte_offsets(fields: LazyFields, config: schema.Config) -> Encoding:
    texts = [*fields._texts, *(fields._pairs or ())]
    words = [text if fields._pre_split else [text] for text in texts]
    if all(word.isascii() for text in words for word in text):
        return encodings_of(fields)[0]
    # The processor trims offsets in the same unit, so it has to come after.
    bare = fields._compiled.changed(post_processor=None)
    settings, rows = {"special_text": fields._settings["special_text"]}, []
    for type_id, text in enumerate(words):
        row = encodings_of(LazyFields(bare, settings, [texts[type_id]], False, None, fields._pre_split))[
            0
        ]._to_row()
        starts = list(map(byte_starts, text))
        places = (starts[word if fields._pre_split else 0] for word in row.fields["word_ids"])
        offsets = [
            (at[start], at[end])
            for at, (start, end) in zip(places, row.fields["offset_mapping"], strict=True)
        ]
        rows.append(row.having(offset_mapping=offsets, token_type_ids=[type_id] * len(row)))
    return Encoding(post_process(config, rows, fields._add))
