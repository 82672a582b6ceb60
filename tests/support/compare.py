"""Holds tokenmill against the installed reference."""

import contextlib

import pytest
import tokenizers

import tokenmill

FIELDS = [
    "ids", "tokens", "offsets", "word_ids", "type_ids", "sequence_ids", "n_sequences",
    "special_tokens_mask", "attention_mask",
]  # fmt: skip


class Panic(Exception):
    """The reference panicked, so it has no result to hold us to."""


def attempt(call):
    """The reference's result, or None if it raises an ordinary error."""
    try:
        return call()
    except Exception:
        return None
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        raise Panic from error


def fields(encoding, *, overflow=True):
    found = {field: getattr(encoding, field) for field in FIELDS}
    if overflow:
        found["overflowing"] = [fields(window, overflow=False) for window in encoding.overflowing]
    return found


def assert_same_encoding(reference, ours, *args, **options):
    """Both have the reference's interface. Returns the ids, or None if both refuse the text."""
    try:
        expected = attempt(lambda: fields(reference.encode(*args, **options)))
    except Panic:
        with contextlib.suppress(tokenmill.EncodeError):
            fields(ours.encode(*args, **options))
        raise
    if expected is None:
        with pytest.raises(tokenmill.EncodeError):
            ours.encode(*args, **options)
        return None
    assert fields(ours.encode(*args, **options)) == expected, (args, options)
    return expected["ids"]


def plain_reference(json):
    """Without the file's padding and truncation, as `encode` and `encode_batch` run."""
    reference = tokenizers.Tokenizer.from_buffer(json if isinstance(json, bytes) else json.encode())
    reference.no_padding()
    reference.no_truncation()
    return reference


def assert_streams_to(tok, ids, expected, skip_special_tokens=False):
    stream = tok.stream(skip_special_tokens=skip_special_tokens)
    assert "".join(stream.step(id) or "" for id in ids) + stream.flush() == expected, ids
