"""`Tokenizer.render_chat` and `Tokenizer.encode_chat`."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from .._engine.compile import Compiled
from .._engine.options import check_seed, check_threads, choice, ragged
from .._engine.results import Rows
from .._formats.roles import Companions
from .conversation import Reader
from .encode import Request, encode_conversations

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


def render_chat(
    companions: Companions, messages: Iterable[Any], *, variables: dict[str, Any], **settings: Any
) -> str:
    """`settings` are those of `Reader`."""
    reader = Reader(companions, variables=_template_variables(variables, {"tokenize": False}), **settings)
    conversation = reader.read(messages)
    text = conversation.final_text(conversation.render())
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
    on_unknown: str = "default",
    variables: Mapping[str, Any] = {},
    **settings: Any,
) -> tuple[Rows, list[str]]:
    """The rows, and their texts. `settings` are those of `Reader`."""
    request = Request(
        train_on=choice("train_on", train_on, "assistant", "last", "all", None),
        keep_literal=bool(split_special_tokens),
        options=ragged(False, False, on_unknown, max_length, train_on in ("assistant", "last")),
        threads=check_threads(threads),
        seed=check_seed(seed),
    )
    done = {
        "tokenize": True,
        "truncation": max_length is not None,
        "sanitize_control_tokens": request.keep_literal,
    }
    reader = Reader(companions, variables=_template_variables(variables, done), **settings)
    rows, texts, doubts = encode_conversations(compiled, reader, conversations, request)
    _warn(_unread(reader) + doubts)
    return rows, texts


def _template_variables(keywords: Mapping[str, Any], done: Mapping[str, bool]) -> dict[str, Any]:
    """A keyword of `apply_chat_template` passes only if it asks for what the call does anyway."""
    for name in keywords.keys() & _ALTERNATIVES.keys():
        if keywords[name] is not None and keywords[name] is not done.get(name, False):
            raise TypeError(f"{name}={keywords[name]!r:.40} is not supported: {_ALTERNATIVES[name]}")
    return {name: value for name, value in keywords.items() if name not in _ALTERNATIVES}


def _unread(reader: Reader) -> list[str]:
    return [
        f"{name} has no effect: it is no argument of this call, and the chat template never reads it"
        for name in reader.unread_variables()
    ]


def _warn(messages: list[str]) -> None:
    for message in messages:
        # Past the function of this module, and the method that calls it.
        warnings.warn(message, stacklevel=4)
