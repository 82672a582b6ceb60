"""Corpora of conversations: how one is recognised, and how its records are encoded."""

import contextlib
import json
from typing import Any

from msgspec.structs import replace

from .._engine.results import Rows
from .._tokenizer import Tokenizer
from ..errors import EncodeError, TokenmillError
from ._encoder import Encoder, text_encoder
from ._messages import log, storable
from ._read.blocks import Piece, read_blocks
from ._read.inputs import BESIDE_MESSAGES, DEFAULT_FIELD, FORMATS_WITH_FIELDS, Input, Reading
from ._read.records import Documents, parse
from ._view import Stretch

_USUAL_FIELDS = ("messages", "conversations")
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
    if not _holds_conversations(inputs, reading, is_asked):
        if is_asked:
            raise TokenmillError(
                "a chat template and train_on are for conversations; name theirs with --field"
            )
        return text_encoder(tok, add_special_tokens, split_special_tokens), inputs
    if not add_special_tokens:
        raise TokenmillError(
            "the special tokens of a conversation are its template's, and cannot be left out"
        )
    for input in inputs:
        if input.format not in (None, *FORMATS_WITH_FIELDS):
            raise TokenmillError(f"{input.name}: it holds text, and the other inputs hold conversations")
    encoder = ChatEncoder(tok, reading.field, split_special_tokens is not False, chat_template, train_on)
    return encoder, [replace(input, has_conversations=True) for input in inputs]


def _holds_conversations(inputs: list[Input], reading: Reading, is_asked: bool) -> bool:
    """The first record that has the field decides. A pipe cannot be read twice, so there the name does."""
    is_likely = is_asked or reading.field in _USUAL_FIELDS
    if reading.field == DEFAULT_FIELD and not is_asked:
        return False
    for input in inputs:
        if input.size is None:
            return is_likely
        if input.format not in FORMATS_WITH_FIELDS:
            continue
        blocks = read_blocks(Piece(replace(input, has_conversations=True), 0), reading.field, _SAMPLE_SIZE)
        for text in (text for block in blocks for text in parse(block, reading).texts):
            with contextlib.suppress(EncodeError):
                value = _record(text, reading.field)[reading.field]
                if isinstance(value, str):
                    # Tables often keep the messages as JSON.
                    return is_likely and value.lstrip().startswith("[") and value.rstrip().endswith("]")
                return isinstance(value, list) and (is_likely or any(type(it) is dict for it in value))
        # No record has it, which reading will report.
        if input.size:
            break
    return is_asked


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


class ChatEncoder(Encoder):
    """Takes documents whose texts are JSON objects, and leaves them with what the template wrote."""

    def __init__(
        self, tok: Tokenizer, field: str, keep_literal: bool, chat_template: str | None, train_on: str | None
    ) -> None:
        super().__init__(tok, add_special_tokens=False, split_special_tokens=False)
        self.field, self.keep_literal = field, keep_literal
        self.chat_template, self.train_on = chat_template, train_on
        self._doubts: set[str] = set()
        # A bad option or template should fail here, and not as a fault of each record.
        with contextlib.suppress(EncodeError):
            self._encode_records([[{"role": "user", "content": ""}]], 1, 0)
        self._encode_records([], 1, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return ChatEncoder, (self.tok, self.field, self.keep_literal, self.chat_template, self.train_on)

    def encode(
        self, documents: Documents, threads: int, seed: int | None = None
    ) -> tuple[Rows, list[Stretch]]:
        records: dict[int, dict[str, Any]] = {}
        for row, text in enumerate(documents.texts):
            try:
                records[row] = _record(text, self.field)
            except EncodeError as error:
                documents.bad.append((documents.lines[row], str(error)))
        conversations = {row: self._conversation(record) for row, record in records.items()}
        try:
            rows, documents.texts = self._encode_records(list(conversations.values()), threads, seed)
        except (EncodeError, TypeError):
            for row, conversation in list(conversations.items()):
                try:
                    self._encode_records([conversation], 1, seed)
                except (EncodeError, TypeError) as error:
                    documents.bad.append((documents.lines[row], storable(str(error).removeprefix("row 0: "))))
                    del conversations[row]
            rows, documents.texts = self._encode_records(list(conversations.values()), threads, seed)
        documents.lines = [documents.lines[row] for row in conversations]
        documents.ids = documents.ids and [_id_of(records[row]) for row in conversations]
        return rows, [] if self.traits.knows_all_text else self.stretches(documents.texts, threads)

    def _conversation(self, record: dict[str, Any]) -> dict[str, Any]:
        beside = {name: record[name] for name in BESIDE_MESSAGES if name in record and name != self.field}
        return beside | {"prompt" if self.field == "prompt" else "messages": record[self.field]}

    def _encode_records(self, records: list[Any], threads: int, seed: int | None) -> tuple[Rows, list[str]]:
        rows, texts, doubts = self.view.encode_chat(
            records, self.train_on, self.chat_template, self.keep_literal, threads, seed
        )
        for doubt in (doubt.partition(": ")[2] if doubt.startswith("row ") else doubt for doubt in doubts):
            if doubt not in self._doubts:
                self._doubts.add(doubt)
                log.warning(doubt)
        return rows, texts


def _id_of(record: dict[str, Any]) -> str | None:
    id = record.get("id")
    return None if id is None else storable(id) if isinstance(id, str) else json.dumps(id)
