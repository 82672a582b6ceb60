"""`Tokenizer.render_chat` and `Tokenizer.encode_chat`."""

from collections.abc import Iterable
from typing import Any

from .._engine.compile import Compiled
from .._engine.options import check_seed, check_threads, choice, ragged
from .._engine.results import Rows
from .._formats.roles import Companions
from ..errors import EncodeError
from .conversation import Reader
from .encode import Request, encode_conversations


def render_chat(
    companions: Companions,
    messages: Iterable[Any],
    *,
    add_generation_prompt: bool,
    continue_final_message: bool | str,
    tools: Iterable[Any] | None,
    documents: Iterable[Any] | None,
    chat_template: str | None,
    variables: dict[str, Any],
) -> str:
    if add_generation_prompt and continue_final_message:
        raise EncodeError("give add_generation_prompt or continue_final_message, not both")
    reader = Reader(companions, chat_template, variables)
    conversation = reader.read(messages, tools, documents, add_generation_prompt)
    return conversation.render_unfinished() if continue_final_message else conversation.render().text


def encode_chat(
    compiled: Compiled,
    companions: Companions,
    conversations: Iterable[Any],
    train_on: str | None,
    *,
    add_generation_prompt: bool,
    continue_final_message: bool | str,
    tools: Iterable[Any] | None,
    documents: Iterable[Any] | None,
    chat_template: str | None,
    max_length: int | None,
    split_special_tokens: bool,
    on_unknown: str,
    threads: int | None,
    seed: int | None,
    variables: dict[str, Any],
) -> Rows:
    if continue_final_message:
        raise EncodeError("continue_final_message is only for render_chat")
    request = Request(
        train_on=choice("train_on", train_on, "assistant", "last", "all", None),
        add_generation_prompt=bool(add_generation_prompt),
        keep_literal=bool(split_special_tokens),
        tools=tools,
        documents=documents,
        options=ragged(False, False, on_unknown, max_length, train_on in ("assistant", "last")),
        threads=check_threads(threads),
        seed=check_seed(seed),
    )
    reader = Reader(companions, chat_template, variables)
    return encode_conversations(compiled, reader, conversations, request)
