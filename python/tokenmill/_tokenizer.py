"""The tokenizer: a thin, immutable front for the core."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self, overload

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from . import _stored
from ._core import Engine, Front, Options, Stream, step_streams, to_lists
from ._engine.compile import Compiled, compile_file
from ._engine.diagnostics import Diagnostic, diagnostics, explain
from ._engine.options import (
    Call,
    check_seed,
    check_threads,
    check_token,
    for_targets,
    is_left,
    ragged,
    rectangular,
    whole,
)
from ._engine.results import IGNORED_LABEL, Batch, Rows, cast_arrays, share_with_torch
from ._formats.bundle import Bundle, Origin
from ._formats.roles import CallDefaults, Companions, find_roles
from ._formats.source import Home
from ._serialize import SORTED_JSON, serialize
from .errors import EncodeError, TokenmillError

Text = str | bytes
# Any iterable of texts, or a column of Arrow, Polars, pandas, NumPy or datasets.
Texts = Iterable[Any]
OnUnknown = Literal["default", "error"]
Side = Literal["left", "right"]
Crop = Literal["right", "left", "random"]

_REMEMBERED_CALLS = 256
_MOST_GAPS = 2**24


class Tokenizer(Front):
    """Made by `tokenmill.load` or `tokenmill.loads`. Immutable, and safe to share between threads.

    Every encoding call takes `split_special_tokens=True`, which keeps text that spells a special token as
    text; `on_unknown="error"`, which refuses text that has no token; and `seed`, for BPE dropout.
    """

    __slots__ = ("__weakref__", "_bundle", "_calls", "_engine")

    _bundle: Bundle
    _engine: Engine
    _calls: dict[tuple[Any, ...], tuple[Options, np.dtype[Any] | None]]

    def __new__(cls) -> Self:
        raise TypeError("use tokenmill.load or tokenmill.loads to make a Tokenizer")

    @classmethod
    def _create(cls, bundle: Bundle) -> Self:
        self = Front.__new__(cls, bundle.compiled.engine)
        self._bundle, self._engine, self._calls = bundle, bundle.compiled.engine, {}
        return self

    @property
    def _compiled(self) -> Compiled:
        return self._bundle.compiled

    @property
    def _roles(self) -> dict[str, int]:
        return self._bundle.roles

    @property
    def _companions(self) -> Companions:
        return self._bundle.companions

    @property
    def _origin(self) -> Origin | None:
        return self._bundle.origin

    # Encoding

    def _encode_as_batch(
        self,
        text: Text,
        pair: Text | None,
        add_special_tokens: bool,
        max_length: int | None,
        split_special_tokens: bool,
        on_unknown: OnUnknown,
        seed: int | None,
    ) -> list[int]:
        """What the inherited `encode` calls for a pair or an unusual option."""
        options = ragged(
            add_special_tokens, split_special_tokens, on_unknown, max_length, cuts_left=self._cuts_left()
        )
        out = self._flat([text], None if pair is None else [pair], options, None, seed)
        return to_lists([out["input_ids"]])[0]

    def tokenize(
        self,
        text: Text,
        pair: Text | None = None,
        add_special_tokens: bool = False,
        *,
        split_special_tokens: bool = False,
        on_unknown: OnUnknown = "default",
        seed: int | None = None,
    ) -> list[str]:
        """The tokens of one text or pair, as strings."""
        options = ragged(add_special_tokens, split_special_tokens, on_unknown, tokens=True)
        out = self._flat([text], None if pair is None else [pair], options, None, seed)
        return list(out["tokens"])

    def encode_batch(
        self,
        texts: Texts,
        pairs: Texts | None = None,
        add_special_tokens: bool = True,
        max_length: int | None = None,
        return_offsets: bool = False,
        *,
        split_special_tokens: bool = False,
        on_unknown: OnUnknown = "default",
        threads: int | None = None,
        seed: int | None = None,
    ) -> Rows:
        """Many texts to rows of unequal length. Never pads, and truncates only to `max_length`."""
        options = ragged(
            add_special_tokens,
            split_special_tokens,
            on_unknown,
            max_length,
            return_offsets,
            cuts_left=self._cuts_left(),
        )
        out = self._flat(texts, pairs, options, threads, seed)
        return Rows(out["input_ids"], out["row_splits"], out.get("offset_mapping"))

    def _cuts_left(self) -> bool:
        return bool((defaults := self._companions.call_defaults) and defaults.truncates_left)

    def _flat(
        self, texts: Texts, pairs: Texts | None, options: Options, threads: int | None, seed: int | None
    ) -> dict[str, Any]:
        out: dict[str, Any] = {}
        self._engine.encode(out, texts, pairs, options, check_threads(threads), check_seed(seed))
        return out

    def __call__(
        self,
        text: Text | Texts,
        text_pair: Text | Texts | None = None,
        *,
        add_special_tokens: bool = True,
        padding: bool | Literal["longest", "max_length", "do_not_pad"] | None = None,
        pad_id: int | None = None,
        padding_side: Side | None = None,
        pad_to_multiple_of: int | None = None,
        truncation: bool
        | Literal["longest_first", "only_first", "only_second", "do_not_truncate"]
        | None = None,
        max_length: int | None = None,
        truncation_side: Side | None = None,
        return_overflowing_tokens: bool = False,
        stride: int | None = None,
        is_split_into_words: bool = False,
        return_tensors: Literal["np", "pt"] = "np",
        dtype: Any = None,
        return_token_type_ids: bool | None = None,
        return_special_tokens_mask: bool = False,
        return_offsets_mapping: bool = False,
        return_word_ids: bool = False,
        split_special_tokens: bool = False,
        on_unknown: OnUnknown = "default",
        threads: int | None = None,
        seed: int | None = None,
        text_target: Text | Texts | None = None,
    ) -> Batch:
        """Texts to rectangular arrays. A single text is a batch of one.

        An argument left at None takes the file's own padding or truncation. With no padding there, rows are
        padded to the longest. `text_target` adds `labels`: those texts' ids, with -100 at padding.
        """
        # A plain tuple in the order of `Call`, since building a named one costs as much as encoding a line.
        key = (
            text_pair is not None, add_special_tokens, padding, pad_id, padding_side, pad_to_multiple_of,
            truncation, max_length, truncation_side, return_overflowing_tokens, stride, return_tensors, dtype,
            return_token_type_ids, return_special_tokens_mask, return_offsets_mapping, return_word_ids,
            split_special_tokens, on_unknown,
        )  # fmt: skip
        options, narrow_type = self._calls.get(key) or self._compile_call(key)
        if isinstance(text, (str, bytes)) or (is_split_into_words and _is_list_of_words(text)):
            text, text_pair = [text], None if text_pair is None else [text_pair]
            text_target = None if text_target is None else [text_target]
        if threads is not None or seed is not None:
            threads, seed = check_threads(threads), check_seed(seed)
        batch = Batch()
        self._engine.encode(batch, text, text_pair, options, threads, seed, bool(is_split_into_words))
        if return_overflowing_tokens:
            batch.setdefault("overflow_to_sample_mapping", np.arange(len(batch["input_ids"]), dtype=np.int64))
        if text_target is not None:
            self._add_labels(batch, text_target, Call(*key), bool(is_split_into_words), threads, seed)
        if narrow_type is not None:
            cast_arrays(batch, narrow_type)
        if return_tensors == "pt":
            share_with_torch(batch)
        return batch

    def _compile_call(self, key: tuple[Any, ...]) -> tuple[Options, np.dtype[Any] | None]:
        if len(self._calls) >= _REMEMBERED_CALLS:
            self._calls.clear()
        config, call = self._bundle.with_defaults(Call(*key))
        known = self._calls[key] = rectangular(config, self.pad_token_id, call)
        return known

    def _add_labels(
        self,
        batch: Batch,
        targets: Any,
        call: Call,
        may_be_words: bool,
        threads: int | None,
        seed: int | None,
    ) -> None:
        call = for_targets(*self._bundle.with_defaults(call))
        options, _ = self._calls.get(call) or self._compile_call(call)
        targets = (
            [targets] if isinstance(targets, str | bytes) else list(targets) if may_be_words else targets
        )
        out, are_words = Batch(), may_be_words and not _is_list_of_words(targets)
        try:
            self._bundle.target_engine.encode(out, targets, None, options, threads, seed, are_words)
        except (EncodeError, TypeError) as error:
            raise type(error)(f"text_target: {error}") from None
        labels = np.where(out["attention_mask"], out["input_ids"], IGNORED_LABEL)
        sources = batch.get("overflow_to_sample_mapping", np.arange(len(batch["input_ids"])))
        if (count := sources.max(initial=-1) + 1) != len(labels):
            raise EncodeError(f"there are {count} texts, but text_target has {len(labels)}")
        batch["labels"] = labels[sources]

    @overload
    def count(
        self,
        texts: Text,
        pairs: Text | None = None,
        add_special_tokens: bool = True,
        max_length: int | None = None,
        *,
        split_special_tokens: bool = False,
        on_unknown: OnUnknown = "default",
        threads: int | None = None,
        seed: int | None = None,
    ) -> int: ...
    @overload
    def count(
        self,
        texts: Texts,
        pairs: Texts | None = None,
        add_special_tokens: bool = True,
        max_length: int | None = None,
        *,
        split_special_tokens: bool = False,
        on_unknown: OnUnknown = "default",
        threads: int | None = None,
        seed: int | None = None,
    ) -> NDArray[np.int64]: ...
    def count(
        self,
        texts: Text | Texts,
        pairs: Text | Texts | None = None,
        add_special_tokens: bool = True,
        max_length: int | None = None,
        *,
        split_special_tokens: bool = False,
        on_unknown: OnUnknown = "default",
        threads: int | None = None,
        seed: int | None = None,
    ) -> int | NDArray[np.int64]:
        """The lengths that `encode_batch` would give, without keeping any ids. An int for one text."""
        options = ragged(add_special_tokens, split_special_tokens, on_unknown, max_length)
        is_one = isinstance(texts, (str, bytes))
        if is_one:
            texts, pairs = [texts], None if pairs is None else [pairs]
        counts = self._engine.count(texts, pairs, options, check_threads(threads), check_seed(seed))
        return int(counts[0]) if is_one else counts

    # Token budgets

    def truncate(
        self,
        text: str,
        max_length: int,
        add_special_tokens: bool = True,
        *,
        split_special_tokens: bool = False,
        on_unknown: OnUnknown = "default",
        seed: int | None = None,
        side: Side = "right",
    ) -> str:
        """As much of `text` as encodes to at most `max_length` tokens, special ones included.

        `side` is where it is cut, so "left" keeps the end.
        """
        from ._engine.budget import Budget

        options = add_special_tokens, split_special_tokens, on_unknown, seed
        return Budget(self._compiled, max_length, *options, threads=1).truncate(text, side)

    @overload
    def chunk(
        self,
        text: str,
        max_length: int,
        overlap: int = 0,
        add_special_tokens: bool = True,
        *,
        split_special_tokens: bool = False,
        on_unknown: OnUnknown = "default",
        seed: int | None = None,
        threads: int | None = None,
    ) -> list[tuple[int, int]]: ...
    @overload
    def chunk(
        self,
        text: Texts,
        max_length: int,
        overlap: int = 0,
        add_special_tokens: bool = True,
        *,
        split_special_tokens: bool = False,
        on_unknown: OnUnknown = "default",
        seed: int | None = None,
        threads: int | None = None,
    ) -> list[list[tuple[int, int]]]: ...
    def chunk(
        self,
        text: str | Texts,
        max_length: int,
        overlap: int = 0,
        add_special_tokens: bool = True,
        *,
        split_special_tokens: bool = False,
        on_unknown: OnUnknown = "default",
        seed: int | None = None,
        threads: int | None = None,
    ) -> list[tuple[int, int]] | list[list[tuple[int, int]]]:
        """Spans that cover `text`, each of which encodes to at most `max_length` tokens on its own.

        They end at a paragraph, line, sentence or word where they can, and share up to `overlap` tokens.
        Many texts give a list of spans each.
        """
        from ._engine.budget import Budget

        options = add_special_tokens, split_special_tokens, on_unknown, seed
        budget = Budget(self._compiled, max_length, *options, threads=threads)
        return budget.chunks([text], overlap)[0] if isinstance(text, str) else budget.chunks(text, overlap)

    # Training data

    def collator(
        self,
        column: str | Sequence[str] = "text",
        pair_column: str | None = None,
        *,
        causal: bool = False,
        mlm_probability: float | None = None,
        seed: int | None = None,
        return_tensors: Literal["np", "pt"] = "pt",
        crop: Crop | None = None,
        target_column: str | None = None,
        label_column: str | None = None,
        **options: Any,
    ) -> Callable[[Iterable[Any]], Batch]:
        """A `collate_fn` for texts, words, ids or conversations: a mapper, and then padding.

        `causal`, `mlm_probability`, `target_column` or `label_column` adds `labels`; conversations, prompts
        with answers and stored rows bring their own. Several columns give the rows of each in turn. The
        `options` are `eos`, `overlong`, `max_target_length`, and those of `tok(...)` and `encode_chat`.
        """
        from ._rows.collate import Collator

        options |= _given(causal=causal or None, mlm_probability=mlm_probability, seed=seed, crop=crop)
        options |= _given(target_column=target_column, label_column=label_column)
        return Collator(self, column, pair_column, options | {"return_tensors": return_tensors})

    def mapper(
        self,
        column: str | Sequence[str] = "text",
        pair_column: str | None = None,
        *,
        causal: bool = False,
        mlm_probability: float | None = None,
        crop: Crop | None = None,
        target_column: str | None = None,
        label_column: str | None = None,
        **options: Any,
    ) -> Callable[..., Any]:
        """A function for `datasets.map`. It takes a collator's options, and gives its fields unpadded."""
        from ._rows.mapper import Mapper

        options |= _given(causal=causal or None, mlm_probability=mlm_probability, crop=crop)
        options |= _given(target_column=target_column, label_column=label_column)
        return Mapper(self, column, pair_column, options)

    # Chat

    def render_chat(
        self,
        messages: Iterable[Any],
        *,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        tools: Iterable[Any] | None = None,
        documents: Iterable[Any] | None = None,
        chat_template: str | None = None,
        **variables: Any,
    ) -> str:
        """One conversation as text. `chat_template` is a template or its name, and gets `variables`."""
        from ._chat.calls import render_chat

        return render_chat(
            self._companions,
            messages,
            add_generation_prompt=add_generation_prompt,
            continue_final_message=continue_final_message,
            tools=tools,
            documents=documents,
            chat_template=chat_template,
            variables=variables,
        )

    def encode_chat(
        self,
        conversations: Iterable[Any],
        train_on: Literal["assistant", "last", "all"] | None = "assistant",
        *,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        tools: Iterable[Any] | None = None,
        documents: Iterable[Any] | None = None,
        chat_template: str | None = None,
        max_length: int | None = None,
        split_special_tokens: bool = True,
        on_unknown: OnUnknown = "default",
        threads: int | None = None,
        seed: int | None = None,
        **variables: Any,
    ) -> Rows:
        """Conversations to `ids`, and `labels` that are -100 outside the turns that `train_on` names.

        Only the template makes special tokens: in a message, their spellings stay text. With
        `train_on=None` there are no labels, which suits prompts.
        """
        from ._chat.calls import encode_with_texts

        rows, _ = encode_with_texts(
            self._compiled,
            self._companions,
            conversations,
            train_on,
            add_generation_prompt=add_generation_prompt,
            continue_final_message=continue_final_message,
            tools=tools,
            documents=documents,
            chat_template=chat_template,
            max_length=max_length,
            split_special_tokens=split_special_tokens,
            on_unknown=on_unknown,
            threads=threads,
            seed=seed,
            variables=variables,
        )
        return rows

    # Decoding

    def decode(self, ids: Iterable[int], skip_special_tokens: bool = True) -> str:
        """Ids to text. The label -100 is skipped, as is an id that has no token."""
        return self._engine.decode(ids, bool(skip_special_tokens), True)

    def decode_batch(
        self, rows: Iterable[Any], skip_special_tokens: bool = True, *, threads: int | None = None
    ) -> list[str]:
        """Decodes lists, a 2-D array or tensor, or `Rows`. The label -100 is skipped."""
        return self._engine.decode_batch(rows, bool(skip_special_tokens), check_threads(threads))

    def stream(
        self,
        prompt_ids: Iterable[int] = (),
        skip_special_tokens: bool = False,
        *,
        stop: str | Iterable[str] | None = None,
        include_stop: bool = False,
        stop_ids: int | Iterable[int] | None = None,
    ) -> Stream:
        """A decoder for ids as they arrive, with `step(ids)` and `flush()`. The prompt gives context only.

        The text ends before the first `stop` string or `stop_ids` id, or with it under `include_stop`.
        `stopped` is then that string or id.
        """
        stops = [] if stop is None else [stop] if isinstance(stop, str | bytes) else list(stop)
        for it in stops:
            if not isinstance(it, str):
                raise TypeError(f"a stop is a str, not {type(it).__name__}")
        given = () if stop_ids is None else stop_ids if isinstance(stop_ids, Iterable) else [stop_ids]
        ids = [whole("a stop id", id, most=2**32 - 1) for id in given]
        return Stream(self._engine, prompt_ids, bool(skip_special_tokens), stops, bool(include_stop), ids)

    def step_streams(self, streams: Iterable[Stream], ids: Iterable[Any]) -> list[str | None]:
        """One step of each stream, with its id or its list of ids. After an error, none has moved."""
        return step_streams(self._engine, streams, ids)

    # The vocabulary

    def __len__(self) -> int:
        return self._engine.vocab_size(True)

    @property
    def vocab_size(self) -> int:
        """The largest id plus one: the rows that an embedding needs. Where ids have gaps, `len` is less."""
        largest = self._engine.largest_id()
        return 0 if largest is None else largest + 1

    def get_vocab(self) -> dict[str, int]:
        """Every token with its id, added tokens included."""
        return self._bundle.vocab()

    def token_to_id(self, token: str) -> int | None:
        return self._engine.token_to_id(token)

    def id_to_token(self, id: int) -> str | None:
        return self._engine.id_to_token(id) if 0 <= id < 2**32 else None

    def token_bytes(self) -> list[bytes]:
        """By id, what each token adds in the middle of a text. An id that has no token gets `b""`."""
        if (count := self.vocab_size) - len(self) > _MOST_GAPS:
            raise TokenmillError(
                f"the largest id is {count - 1}, too far past the {len(self)} tokens to list"
            )
        return self._engine.token_bytes(count)

    @property
    def special_ids(self) -> frozenset[int]:
        """The ids of the added tokens that are marked special, and of SentencePiece's unknown piece."""
        return self._bundle.special_ids()

    @property
    def pad_token_id(self) -> int | None:
        return self._roles.get("pad_token")

    @property
    def bos_token_id(self) -> int | None:
        return self._roles.get("bos_token")

    @property
    def eos_token_id(self) -> int | None:
        return self._roles.get("eos_token")

    @property
    def unk_token_id(self) -> int | None:
        return self._roles.get("unk_token")

    @property
    def mask_token_id(self) -> int | None:
        return self._roles.get("mask_token")

    @property
    def cls_token_id(self) -> int | None:
        return self._roles.get("cls_token")

    @property
    def sep_token_id(self) -> int | None:
        return self._roles.get("sep_token")

    @property
    def model_max_length(self) -> int | None:
        """The length for `truncation=True` and `padding="max_length"`, if the model states one."""
        return (self._companions.call_defaults or CallDefaults()).max_length

    @property
    def padding_side(self) -> Side:
        config, call = self._bundle.with_defaults(Call())
        return "left" if is_left("padding_side", call.padding_side, config.padding) else "right"

    @property
    def truncation_side(self) -> Side:
        config, call = self._bundle.with_defaults(Call())
        return "left" if is_left("truncation_side", call.truncation_side, config.truncation) else "right"

    @property
    def chat_template(self) -> str | dict[str, str] | None:
        """The template, or all of them by name if there is another than the default."""
        templates = self._companions.chat_templates
        return templates["default"] if list(templates) == ["default"] else dict(templates) or None

    def with_tokens(self, tokens: Iterable[str], special: bool = False) -> "Tokenizer":
        """A new tokenizer with these tokens too. Special ones are not normalized, and decoding skips them."""
        from ._engine.additions import add_tokens
        from ._formats.wrapper import with_new_special_text

        if isinstance(tokens, str):
            raise TypeError("expected a list of tokens, not one str")
        if isinstance(tokens, Mapping) and any(isinstance(it, str | list) for it in tokens.values()):
            raise TypeError("expected a list of tokens, not a mapping of roles; load(tok, ...) assigns those")
        added = list(map(check_token, tokens))
        compiled = with_new_special_text(add_tokens(self._compiled, added, bool(special)))
        roles = find_roles(compiled, self._companions, added) | self._roles
        return self._create(self._bundle.derived(compiled, roles, self._bundle.repairs))

    def extend(
        self,
        texts: Texts,
        new_tokens: int,
        *,
        min_frequency: int = 0,
        max_token_length: int | None = None,
        threads: int | None = None,
    ) -> "Tokenizer":
        """A new BPE tokenizer with this many more tokens. No id changes, and the old merges rank first."""
        from ._train.extension import Extension

        extension = Extension(self._bundle, new_tokens, min_frequency, max_token_length)
        return self._create(extension.learn(extension.pipeline.count(texts, threads), threads))

    def prune(
        self, texts: Texts, vocab_size: int, *, threads: int | None = None
    ) -> "tuple[Tokenizer, NDArray[np.int64]]":
        """A new tokenizer with the tokens that `texts` use most, and the old id of each of its ids.

        Added tokens and the alphabet stay, and so do the parts that a kept token is merged from.
        """
        from ._train.pruning import prune

        bundle, old_ids = prune(self._bundle, texts, vocab_size, threads)
        return self._create(bundle), old_ids

    # The file

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """The repairs that loading made, and notes on oddities that needed none."""
        return tuple(diagnostics(self._compiled, self._bundle.repairs, self._companions.notes))

    def explain(self) -> str:
        """The stages of this tokenizer, the fast paths that it gets, and why it misses the others."""
        return explain(self._compiled)

    def to_str(self, *, approximate: bool = False) -> str:
        """A tokenizer.json of format 1.0, from which tokenizers 0.23.3 gets the same results.

        If no such file can give them, it is an error, or with `approximate=True` the nearest one.
        """
        from ._formats.saving import one_file

        return one_file(self._bundle, approximate).decode()

    def save(
        self, path: str | os.PathLike[str], *, overwrite: bool = False, approximate: bool = False
    ) -> None:
        """Writes `to_str()` to a file. A folder, or a path that ends in `/`, gets all that `load` needs.

        Another model's tokenizer is replaced only with `overwrite=True`, and any other file never.
        """
        from ._formats.destination import save

        save(os.fspath(path), self._bundle, self._home(), overwrite, approximate)

    def _former_dumps(self) -> list[bytes]:
        """What `_compiled.dump()` was in earlier releases, where those gave the same ids."""
        from ._formats.former import former_configs

        config = self._compiled.config
        found = former_configs(config, (self._origin and self._origin.in_file) or config)
        return [replace(self._compiled, config=it).dump() for it in found if it != config]

    def _home(self) -> Home:
        return self._origin.home if self._origin else Home()

    def __repr__(self) -> str:
        return f"<tokenmill.Tokenizer: {type(self._compiled.config.model).__name__}, {len(self)} tokens>"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # JSON and not objects: a pickle of those depends on which equal strings happen to be shared.
        state = _State(self._compiled.exact_scores, self._roles, self._companions, self._bundle.repairs)
        settings = serialize(state, SORTED_JSON)
        return _stored.tokenizer, (_stored.TOKENIZER_VERSION, self._compiled.dump(), settings)

    @classmethod
    def _restore(cls, config: bytes, settings: bytes) -> Self:
        state = msgspec.json.decode(settings, type=_State)
        compiled, _ = compile_file(config, "the pickle", exact_scores=state.exact_scores)
        return cls._create(Bundle(compiled, state.roles, state.companions, state.repairs))


def _given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _is_list_of_words(text: object) -> bool:
    return isinstance(text, list | tuple) and len(text) > 0 and isinstance(text[0], str | bytes)


class _State(msgspec.Struct):
    exact_scores: bool
    roles: dict[str, int]
    companions: Companions
    repairs: tuple[str, ...]
