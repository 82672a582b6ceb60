"""Corpora whose documents have labels: conversations, and prompts with their answers."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from .._engine.results import Rows
from .._rows.feed import Feed
from .._rows.line import make_rows
from .._rows.records import (
    ANSWERS,
    CONVERSATION_COLUMNS,
    Kind,
    kind_of,
    prompt_and_answer,
    read_records,
)
from .._tokenizer import Tokenizer
from ..errors import EncodeError, TokenmillError
from ._encoder import Encoder, text_encoder
from ._messages import storable
from ._read.blocks import Piece, read_blocks
from ._read.inputs import BESIDE_FIELD, DEFAULT_FIELD, FORMATS_WITH_FIELDS, Input, Reading
from ._read.records import Documents, parse
from ._view import Stretch

_SAMPLE_SIZE = 1 << 14


def choose_encoder(
    tok: Tokenizer,
    inputs: list[Input],
    reading: Reading,
    add_special_tokens: bool,
    split_special_tokens: bool | None,
    chat_template: str | None,
    train_on: str | None,
) -> tuple[Encoder, list[Input]]:
    """The encoder for what the field holds, and the inputs as it needs them read."""
    is_asked = chat_template is not None or train_on not in (None, "assistant")
    kind = _kind_of_records(inputs, reading, is_asked)
    if is_asked and kind != "conversations":
        raise TokenmillError("a chat template and train_on are for conversations; name theirs with --field")
    if kind is None:
        return text_encoder(tok, add_special_tokens, split_special_tokens), inputs
    options: dict[str, Any] = {"add_special_tokens": add_special_tokens}
    if split_special_tokens is not None:
        options["split_special_tokens"] = split_special_tokens
    if kind == "conversations":
        if not add_special_tokens:
            raise TokenmillError(
                "the special tokens of a conversation are its template's, and cannot be left out"
            )
        options |= {"chat_template": chat_template, "train_on": train_on}
    for input in inputs:
        if input.format not in (None, *FORMATS_WITH_FIELDS):
            raise TokenmillError(
                f"{input.name}: it holds text, and the other inputs hold records with labels"
            )
    encoder = RecordEncoder(tok, reading.field, kind, options)
    return encoder, [replace(input, has_records=True) for input in inputs]


def _kind_of_records(inputs: list[Input], reading: Reading, is_asked: bool) -> Kind | None:
    """None for bare texts. The first records that have the field decide, as they would for a collator."""
    field = reading.field
    if field == DEFAULT_FIELD and not is_asked:
        return None
    # Messages that are kept as JSON are known by this name.
    name = CONVERSATION_COLUMNS[0] if is_asked else field
    for input in inputs:
        if input.size is None:
            # A pipe cannot be read twice, so there the name decides.
            if name in ("prompt", *ANSWERS):
                raise TokenmillError(
                    f"{input.name}: a pipe does not show beforehand whether {field!r} has its prompt or "
                    "answer beside it; give a file, or --chat-template for conversations"
                )
            return "conversations" if name in CONVERSATION_COLUMNS else None
        if input.format not in FORMATS_WITH_FIELDS:
            continue
        if samples := next(_samples(input, reading), None):
            present = {key for it in samples for key, value in it.items() if value is not None}
            parts = prompt_and_answer(field, present)
            for column in {field, parts[1] if parts else field}:
                if kind_of([it.get(column) for it in samples], name) == "conversations":
                    return "conversations"
            return "texts" if parts else None
        # No record has it, which reading will report.
        if input.size:
            break
    return "conversations" if is_asked else None


def _samples(input: Input, reading: Reading) -> Iterator[list[dict[str, Any]]]:
    """The records with the field, in each block that has any."""
    for block in read_blocks(Piece(replace(input, has_records=True), 0), reading.field, _SAMPLE_SIZE):
        samples = []
        for text in parse(block, reading).texts:
            with contextlib.suppress(EncodeError):
                samples.append(_record(text, reading.field))
        if samples:
            yield samples


def _record(text: str, field: str) -> dict[str, Any]:
    try:
        record = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise EncodeError(f"expected one JSON object a line: {error}") from None
    if not isinstance(record, dict):
        raise EncodeError(f"expected a JSON object with the field {field!r}")
    if record.get(field) is None:
        raise EncodeError(
            f"the field {field!r} is null" if field in record else f"there is no field {field!r}"
        )
    return record


class RecordEncoder(Encoder):
    """Takes documents whose texts are JSON objects, and leaves them with the texts that were encoded."""

    def __init__(self, tok: Tokenizer, field: str, kind: Kind, options: dict[str, Any]) -> None:
        is_text = kind == "texts"
        super().__init__(tok, False, is_text and options.get("split_special_tokens", False))
        self.field, self.kind, self._options = field, kind, options
        self._feed = Feed(tok, field, None, options | {"truncation": False, "return_token_type_ids": False})
        # A bad option or template should fail here, and not as a fault of each record.
        if is_text:
            self._feed.end_token("a prompt's answer")
        else:
            with contextlib.suppress(EncodeError):
                self._encode_records([{field: [{"role": "user", "content": ""}]}], 1, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return RecordEncoder, (self.tok, self.field, self.kind, self._options)

    def encode(
        self, documents: Documents, threads: int, seed: int | None = None
    ) -> tuple[Rows, list[Stretch]]:
        records: dict[int, dict[str, Any]] = {}
        for row, text in enumerate(documents.texts):
            try:
                records[row] = _record(text, self.field)
            except EncodeError as error:
                documents.bad.append((documents.lines[row], str(error)))
        try:
            rows, documents.texts = self._encode_records(list(records.values()), threads, seed)
        except (EncodeError, TypeError):
            for row, record in list(records.items()):
                try:
                    self._encode_records([record], 1, seed)
                except (EncodeError, TypeError) as error:
                    documents.bad.append((documents.lines[row], storable(str(error).removeprefix("row 0: "))))
                    del records[row]
            rows, documents.texts = self._encode_records(list(records.values()), threads, seed)
        documents.lines = [documents.lines[row] for row in records]
        documents.ids = documents.ids and [_id_of(record) for record in records.values()]
        return rows, [] if self.traits.knows_all_text else self.stretches(documents.texts, threads)

    def _encode_records(self, records: list[Any], threads: int, seed: int | None) -> tuple[Rows, list[str]]:
        names = (self.field, *BESIDE_FIELD)
        kept = [{name: it[name] for name in names if it.get(name) is not None} for it in records]
        columns = read_records(kept, self.field, same_fields=False)
        if self.kind == "texts" and not prompt_and_answer(self.field, columns):
            # So that each is named for what it lacks.
            columns["completion" if self.field == "prompt" else "prompt"] = [None] * len(records)
        made = make_rows(self._feed.on_threads(threads), columns, seed, kind=self.kind)
        return made.rows, made.texts or []


def _id_of(record: dict[str, Any]) -> str | None:
    id = record.get("id")
    return None if id is None else storable(id) if isinstance(id, str) else json.dumps(id)
