"""Corpora whose documents have labels: conversations, and prompts with their answers."""

import contextlib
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
from ._read.documents import Documents
from ._read.inputs import BESIDE_FIELD, DEFAULT_FIELD, FORMATS_WITH_FIELDS, Input, Reading
from ._read.records import parse
from ._view import Stretch

_SAMPLE_SIZE = 1 << 14
# Where a sample has its field, beside the name that the file gives it.
_UNNAMED = "\0"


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
    kind, field = _kind_of_records(inputs, reading, is_asked)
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
    return RecordEncoder(tok, field, kind, options), [replace(it, record_field=field) for it in inputs]


def _kind_of_records(inputs: list[Input], reading: Reading, is_asked: bool) -> tuple[Kind | None, str]:
    """None for bare texts, and the field. The first records that have one decide, as for a collator."""
    field = reading.fields[0]
    if reading.fields == (DEFAULT_FIELD,) and not is_asked:
        return None, field
    for input in inputs:
        if input.size is None:
            # A pipe cannot be read twice, so there the name decides.
            if field in ("prompt", *ANSWERS) and not is_asked:
                raise TokenmillError(
                    f"{input.name}: a pipe does not show beforehand whether {field!r} has its prompt or "
                    "answer beside it; give a file, or --chat-template for conversations"
                )
            return "conversations" if is_asked or field in CONVERSATION_COLUMNS else None, field
        if input.format not in FORMATS_WITH_FIELDS:
            continue
        if found := next(_samples(input, reading), None):
            field, samples = found
            present = {key for it in samples for key, value in it.items() if value is not None}
            parts = prompt_and_answer(field, present)
            # Messages that are kept as JSON are known by this name.
            name = CONVERSATION_COLUMNS[0] if is_asked else field
            for column in {field, parts[1] if parts else field}:
                if kind_of([it.get(column) for it in samples], name) == "conversations":
                    return "conversations", field
            return "texts" if parts else None, field
        # No record has it, which reading will report.
        if input.size:
            break
    return "conversations" if is_asked else None, field


def _samples(input: Input, reading: Reading) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """The field that the input uses, and the records with it, in each block that has any."""
    for block in read_blocks(Piece(replace(input, record_field=_UNNAMED), 0), _SAMPLE_SIZE):
        if samples := [it for it in parse(block, reading).texts if it[_UNNAMED] is not None]:
            yield input.field_among(samples[0]) or input.fields[0], samples


class RecordEncoder(Encoder):
    """Takes documents whose texts are records, and leaves them with the texts that were encoded."""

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
        for row, record in enumerate(documents.texts):
            if record[self.field] is None:
                documents.bad.append((documents.lines[row], f"the field {self.field!r} is null"))
            else:
                records[row] = record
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
        documents.ids = documents.ids and [documents.ids[row] for row in records]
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
