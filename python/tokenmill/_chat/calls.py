"""`Tokenizer.render_chat` and `Tokenizer.encode_chat`."""

import difflib
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from .._engine.compile import Compiled
from .._engine.options import check_seed, check_threads, choice, whole
from .._engine.results import Rows
from .._formats.roles import Companions
from .conversation import Reader
from .encode import Encoder, Request
from .traces import Traces

# The keywords of `apply_chat_template` that are no variables, each with what does its job here.
_ALTERNATIVES = {
    "conversation": "give the messages first",
    "messages": "give the messages first",
    "tokenize": "render_chat gives text, and encode_chat gives ids",
    "padding": "rows are not padded; see tokenmill.pack",
    "truncation": "encode_chat truncates to max_length, if that is given",
    "max_length": "encode_chat takes it",
    "return_tensors": "encode_chat gives Rows of NumPy arrays",
    "return_dict": "encode_chat gives Rows",
    "return_assistant_tokens_mask": "encode_chat gives labels, which are -100 outside the assistant's turns",
    "sanitize_control_tokens": "encode_chat takes split_special_tokens",
    "tokenizer_kwargs": "encode_chat takes its options as keywords",
}
_ARGUMENTS = (
    "add_generation_prompt", "chat_template", "continue_final_message", "documents", "on_unknown", "seed",
    "split_special_tokens", "threads", "tools", "train_on",
)  # fmt: skip


def render_chat(
    companions: Companions, messages: Iterable[Any], *, variables: dict[str, Any], **settings: Any
) -> str:
    """`settings` are those of `Reader`."""
    reader = Reader(companions, variables=_template_variables(variables, {"tokenize": False}), **settings)
    conversation = reader.read(messages)
    rendering = conversation.render()
    text = conversation.final_text(rendering)
    Traces().check(conversation, rendering.text)
    _warn(_unread(reader))
    return text


def encode_with_texts(
    compiled: Compiled,
    companions: Companions,
    conversations: Iterable[Any],
    train_on: str | None,
    *,
    split_special_tokens: bool,
    threads: int | None,
    seed: int | None,
    max_length: int | None = None,
    budget: int | None = None,
    on_unknown: str = "default",
    variables: Mapping[str, Any] = {},
    **settings: Any,
) -> tuple[Rows, list[str]]:
    """The rows, and their texts. `budget` is a `max_length` for prompts alone. `settings` are `Reader`'s."""
    max_length = max_length if max_length is None else whole("max_length", max_length)
    request = Request(
        train_on=choice("train_on", train_on, "assistant", "last", "all", None),
        keep_literal=bool(split_special_tokens),
        budget=None if train_on else budget if max_length is None else max_length,
        max_length=max_length,
        on_unknown=on_unknown,
        threads=check_threads(threads),
        seed=check_seed(seed),
    )
    done = {
        "tokenize": True,
        "truncation": max_length is not None,
        "sanitize_control_tokens": request.keep_literal,
    }
    reader = Reader(companions, variables=_template_variables(variables, done), **settings)
    encoder = Encoder(compiled, reader, companions.special_tokens, request)
    rows, texts = encoder.encode(conversations)
    _warn(_unread(reader) + encoder.doubts)
    return rows, texts


def _template_variables(keywords: Mapping[str, Any], done: Mapping[str, bool]) -> dict[str, Any]:
    """A keyword of `apply_chat_template` passes only if it asks for what the call does anyway."""
    for name in keywords.keys() & _ALTERNATIVES.keys():
        if keywords[name] is not None and keywords[name] is not done.get(name, False):
            raise TypeError(f"{name}={keywords[name]!r:.40} is not supported: {_ALTERNATIVES[name]}")
    return {name: value for name, value in keywords.items() if name not in _ALTERNATIVES}


def _unread(reader: Reader) -> list[str]:
    """Another template's variable does no harm, but a misspelled one would."""
    unread, read = reader.unread_variables()
    for name in unread:
        for meant in difflib.get_close_matches(name, {*read, *_ARGUMENTS, *_ALTERNATIVES} - {name}, 1, 0.85):
            raise TypeError(f"{name} is no argument, nor read by the chat template; did you mean {meant}?")
    return [f"{name} has no effect: it is no argument, nor read by the chat template" for name in unread]


def _warn(messages: list[str]) -> None:
    for message in messages:
        # Past the function of this module, and the method that calls it.
        warnings.warn(message, stacklevel=4)
