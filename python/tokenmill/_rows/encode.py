"""Makes `Rows` of what a column holds: texts, words, prompts with their answers, or conversations."""

import bisect
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from .._config.document import Json
from .._engine.options import compile_options
from .._engine.results import Ints, Rows, counting_up, splits_of
from ..errors import EncodeError
from .columns import read_ids
from .crop import crop
from .feed import Feed
from .records import ATTACHMENTS, PREFERENCES, Records, as_list, first_value, is_sequence, kind_of

_Items = TypeVar("_Items", str, list[str])


def encode_texts(
    feed: Feed,
    texts: Any,
    pairs: Any,
    fields: Iterable[str],
    seed: int | None,
    truncation: Json | None = None,
    padding: Json | None = None,
    are_words: bool = False,
    are_targets: bool = False,
) -> tuple[Rows, Ints]:
    """The rows, and the text that each came from."""
    columns = list(dict.fromkeys(["input_ids", *fields, *["attention_mask"] * bool(padding)]))
    options = compile_options(
        **feed.text_options, truncation=truncation, padding=padding, columns=columns, wide=bool(padding)
    )
    out: dict[str, Any] = {}
    engine = feed.bundle.target_engine if are_targets else feed.bundle.compiled.engine
    engine.encode(out, texts, pairs, options, feed.threads, seed, are_words)
    sources = out.pop("overflow_to_sample_mapping", None)
    rows = Rows(out.pop("input_ids"), out.pop("row_splits"), fields=out)
    return rows, np.arange(len(rows)) if sources is None else sources


def encode_targets(feed: Feed, column: Any, seed: int | None) -> Rows:
    """Each is cut as one text, and never at random or into windows."""
    cut = feed.truncation or {"max_length": None, "left": feed.call.truncation_side == "left"}
    width = cut["max_length"] if feed.max_target_length is None else feed.max_target_length
    cut = cut | {"max_length": width, "strategy": "longest_first", "stride": 0, "overflow": False}
    try:
        if not is_sequence(first_value(column)):
            return encode_texts(
                feed, column, None, (), seed, None if width is None else cut, are_targets=True
            )[0]
        targets = read_ids(column, may_ignore=True)
        return targets if width is None else crop(targets, cut, feed.frames, False)[0]
    except (EncodeError, TypeError) as error:
        raise type(error)(f"{error} (in {feed.target_column!r})") from None


def encode_words(feed: Feed, words: Any, pairs: Any, fields: list[str], seed: int | None) -> Rows:
    if not feed.words_need_spaces:
        return encode_texts(feed, words, pairs, fields, seed, are_words=True)[0]
    sides = [as_list(it) for it in (words, pairs) if it is not None]
    spaced = [[_spaced(row) for row in side] for side in sides]
    has_offsets = "offset_mapping" in fields
    fields = fields + ["word_ids", "sequence_ids"] * has_offsets
    rows, _ = encode_texts(
        feed, spaced[0], spaced[1] if pairs is not None else None, fields, seed, are_words=True
    )
    for sequence, (side, longer) in enumerate(zip(sides, spaced, strict=True) if has_offsets else ()):
        # Offsets are within the words as they were given.
        gains = [
            len(b) - len(a)
            for old, new in zip(side, longer, strict=True)
            for a, b in zip(old, new, strict=True)
        ]
        firsts = np.repeat(splits_of(np.array(list(map(len, side)), np.int64))[:-1], rows.lengths)
        at = (rows.fields["sequence_ids"] == sequence) & (rows.fields["word_ids"] >= 0)
        shifts, offsets = (
            np.array(gains, np.int64)[(firsts + rows.fields["word_ids"])[at]],
            rows.fields["offset_mapping"],
        )
        offsets[at] = np.maximum(offsets[at] - shifts[:, None], 0)
    return rows


def _spaced(words: Any) -> Any:
    """What is no list of words is left for the core to name."""
    if isinstance(words, str | bytes) or not isinstance(words, Iterable):
        return words
    spaces = ((" " if isinstance(it, str) else b" " if isinstance(it, bytes) else None, it) for it in words)
    return [space + it if space and it and not it.startswith(space) else it for space, it in spaces]


def texts_of(column: Any, name: str) -> list[str]:
    texts = as_list(column)
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"row {row}: expected a str for {name!r}, not {type(text).__name__}")
    return texts


def join_answers(feed: Feed, records: Records, prompt: str | None, answer: str) -> tuple[list[str], Ints]:
    """The text of each prompt with its answer, and the number of characters that are the prompt's."""
    # The end token is added as an id, and so stays one where special tokens are kept as text.
    end = feed.bundle.compiled.engine.id_to_token(feed.end_token("a prompt's answer")) or ""
    answers = [it.removesuffix(end) for it in texts_of(records[answer], answer)]
    if prompt is not None:
        prompts = texts_of(records[prompt], prompt)
        return list(map(str.__add__, prompts, answers)), np.array(list(map(len, prompts)), np.int64)
    pairs = zip(*(texts_of(records[name], name) for name in PREFERENCES), strict=True)
    return answers, np.array([len(_shared_start(*pair).removesuffix(" ")) for pair in pairs], np.int64)


def _shared_start(first: _Items, *others: _Items) -> _Items:
    def differs(last: int) -> bool:
        return any(it[: last + 1] != first[: last + 1] for it in others)

    return first[: bisect.bisect_left(range(len(first)), True, key=differs)]


def answer_starts(rows: Rows, prompt_sizes: Ints, feed: Feed) -> Ints:
    """How many tokens of each row come before the first that has a character of the answer."""
    is_later = rows.fields["offset_mapping"][:, 1] > np.repeat(prompt_sizes, rows.lengths)
    starts = rows.lengths - feed.frames.single.ends_in(rows)[1]
    places = np.flatnonzero(is_later)
    owners, at = np.unique(rows._row_of(places), return_index=True)
    starts[owners] = counting_up(rows.lengths)[places[at]]
    return starts


def encode_conversations(
    feed: Feed, records: Records, column: str, parts: tuple[str | None, str] | None, seed: int | None
) -> tuple[Rows, list[str]]:
    """The rows, and the texts that the template wrote."""
    from .._chat.calls import encode_with_texts

    options: dict[str, Any] = {"train_on": None if feed.has_own_labels else "assistant"} | feed.chat
    conversations = records[column]
    attached = {name: records[name] for name in ATTACHMENTS if name in records}
    if parts:
        conversations = _prompted(records, *parts) | attached
    elif attached:
        conversations = {"messages": conversations} | attached
    if feed.truncation and not (feed.has_own_labels or feed.call.return_overflowing_tokens):
        options["budget"] = feed.truncation["max_length"]
    rows, texts = encode_with_texts(
        feed.bundle.compiled,
        feed.bundle.companions,
        conversations,
        variables=options.pop("chat_template_kwargs", None) or {},
        split_special_tokens=feed.split_special_tokens is not False,
        on_unknown=feed.call.on_unknown,
        threads=feed.threads,
        seed=seed,
        **options,
    )
    # datasets needs the same columns from every batch, though only some have samples.
    if rows.logprobs is None and any(
        "logprobs:" in str(getattr(records[it], "type", "")) for it in parts or [column] if it
    ):
        rows.logprobs = np.zeros(len(rows.ids), np.float32)
    return rows, texts


def _prompted(records: Records, prompt: str | None, answer: str) -> Records:
    from .._chat.records import read_messages
    from .._chat.tables import python_rows

    if prompt is not None and kind_of(records[prompt], "messages") == "conversations":
        return {"prompt": records[prompt], "completion": records[answer]}
    # The answer is a whole conversation. Some sets keep its question beside it, as text.
    names = PREFERENCES if answer in PREFERENCES and records.keys() >= set(PREFERENCES) else (answer,)
    columns = {name: python_rows(records[name]) for name in names}
    questions = None if prompt is None else as_list(records[prompt])
    prompts, completions = [], []
    for row in range(len(columns[answer])):
        try:
            versions = {name: read_messages(column[row]) for name, column in columns.items()}
        except (EncodeError, TypeError) as error:
            raise type(error)(f"row {row}: {error}") from None
        # At least the last message is the answer's, even if both are the same.
        shared = len(_shared_start(*(list(map(repr, it[:-1])) for it in versions.values())))
        prompts.append(versions[answer][:shared])
        completions.append(versions[answer][shared:])
        if questions and questions[row] and not any(_says(it, questions[row]) for it in prompts[-1]):
            raise EncodeError(
                f"row {row}: its {prompt!r} is text, and its {answer!r} is messages that do not hold that "
                "text; give both as messages, or both as text"
            )
    return {"prompt": prompts, "completion": completions}


def _says(message: Mapping[str, Any], text: object) -> bool:
    content = message.get("content")
    parts = (
        [it.get("text") for it in content if isinstance(it, dict)] if isinstance(content, list) else [content]
    )
    return isinstance(text, str) and any(isinstance(it, str) and text.strip() in it for it in parts)
