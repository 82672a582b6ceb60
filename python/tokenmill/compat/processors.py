"""Stands in for `tokenizers.processors`."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from .._config import schema
from .._engine.templates import added_token_count
from ..errors import ConfigError
from ._arguments import checked, typed
from ._component import ComponentView, SequenceView, Setting
from ._encoding import Encoding, rows_of
from ._post_process import apply_processor

_PIECE = re.compile(
    r"(?:\$(?:(?P<text>[AaBb]?)|(?P<type>\+?[0-9]+))|(?P<token>(?!\$)[^:]*))(?::(\+?[0-9]+))?"
)


class PostProcessor(ComponentView, section="post_processor"):
    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        return added_token_count(self._described(), bool(is_pair))

    def process(
        self, encoding: Encoding, pair: Encoding | None = None, add_special_tokens: bool = True
    ) -> Encoding:
        return Encoding(apply_processor(self._described(), rows_of(encoding, pair), bool(add_special_tokens)))


def _either(cls_token: tuple[str, int] | None, cls: tuple[str, int] | None) -> tuple[str, int]:
    """The reference has renamed this argument, and programs use both names."""
    if (cls_token is None) == (cls is None):
        raise TypeError("give the first token of a row once, as cls_token or as cls")
    return cls_token or cls  # type: ignore[return-value]


class BertProcessing(PostProcessor, of=schema.BertProcessing):
    sep = Setting[tuple[str, int]]()
    cls = Setting[tuple[str, int]]()

    def __init__(
        self,
        sep: tuple[str, int],
        cls_token: tuple[str, int] | None = None,
        *,
        cls: tuple[str, int] | None = None,
    ) -> None:
        self._config = checked(schema.BertProcessing, sep, _either(cls_token, cls))


class RobertaProcessing(PostProcessor, of=schema.RobertaProcessing):
    sep = Setting[tuple[str, int]]()
    cls = Setting[tuple[str, int]]()
    trim_offsets = Setting[bool]()
    add_prefix_space = Setting[bool]()

    def __init__(
        self,
        sep: tuple[str, int],
        cls_token: tuple[str, int] | None = None,
        trim_offsets: bool = True,
        add_prefix_space: bool = True,
        *,
        cls: tuple[str, int] | None = None,
    ) -> None:
        self._config = checked(
            schema.RobertaProcessing, sep, _either(cls_token, cls), trim_offsets, add_prefix_space
        )


class ByteLevel(PostProcessor, of=schema.ByteLevel):
    add_prefix_space = Setting[bool]()
    trim_offsets = Setting[bool]()
    use_regex = Setting[bool]()

    def __init__(
        self,
        add_prefix_space: bool | None = None,
        trim_offsets: bool | None = None,
        use_regex: bool | None = None,
        **state: object,
    ) -> None:
        flags = (True if flag is None else flag for flag in (add_prefix_space, trim_offsets, use_regex))
        self._config = checked(schema.ByteLevel, *flags)


def _piece(source: str) -> dict[str, schema.Piece]:
    if not (found := _PIECE.fullmatch(source)):
        raise ConfigError(
            f"Cannot build Piece from {source!r}: write $A, $B or a token, and :type_id if it has one"
        )
    type_id = int(found[4] or found["type"] or 0)
    if found["token"] is not None:
        return {"SpecialToken": checked(schema.Piece, found["token"], type_id)}
    return {"Sequence": checked(schema.Piece, (found["text"] or "A").upper(), type_id)}


def _template(source: str | list[str]) -> list[Any]:
    pieces = source.split(" ") if isinstance(source, str) else typed("a template", source, list[str])
    return [_piece(piece) for piece in pieces]


def _special_token(token: Any) -> schema.SpecialToken:
    if isinstance(token, dict):
        if missing := {"id", "ids", "tokens"} - token.keys():
            raise ConfigError(f"a special token lacks {sorted(missing)}")
        found = checked(schema.SpecialToken, token["id"], token["ids"], token["tokens"])
        if len(found.ids) != len(found.tokens):
            raise ConfigError(f"the special token {found.id!r} needs as many ids as tokens")
        return found
    if not isinstance(token, tuple | list) or len(token) != 2:
        raise TypeError(f"a special token is a (token, id) pair or a dict, not {token!r:.80}")
    content, id = token if isinstance(token[0], str) else reversed(token)
    return checked(schema.SpecialToken, content, [id], [content])


class TemplateProcessing(PostProcessor, of=schema.TemplateProcessing):
    def __init__(
        self,
        single: str | list[str] | None = None,
        pair: str | list[str] | None = None,
        special_tokens: Iterable[Any] | None = None,
    ) -> None:
        tokens = {token.id: token for token in map(_special_token, special_tokens or ())}
        self._config = config = schema.TemplateProcessing(
            _template("$A" if single is None else single),
            _template("$A $B:1" if pair is None else pair),
            tokens,
        )
        if {piece["Sequence"].id for piece in config.pair if "Sequence" in piece} != {"A", "B"}:
            raise ConfigError("the template for a pair must use both sequences, $A and $B")
        named = {piece["SpecialToken"].id for piece in config.single + config.pair if "SpecialToken" in piece}
        if missing := sorted(named - tokens.keys()):
            raise ConfigError(
                f"Missing SpecialToken(s) with id(s) `{', '.join(missing)}`: list them in special_tokens"
            )

    def _canonical(self) -> Any:
        return replace(self._config, special_tokens=dict(sorted(self._config.special_tokens.items())))

    @property
    def single(self) -> str:
        def show(kind: str, piece: schema.Piece) -> str:
            id = piece.id if kind == "Sequence" else f'"{piece.id}"'
            return f"{kind} {{ id: {id}, type_id: {piece.type_id} }}"

        return (
            f"Template([{', '.join(show(*item) for piece in self._config.single for item in piece.items())}])"
        )

    @single.setter
    def single(self, single: str | list[str]) -> None:
        self._change(replace(self._config, single=_template(single)))


class Sequence(SequenceView, PostProcessor, of=schema.Processors):
    def __init__(self, processors: Iterable[PostProcessor]) -> None:
        self._gather(processors)
