"""A token to add, with the rules for matching it."""

from collections.abc import Iterable
from typing import Any

from .._config import schema
from .._engine.options import check_token
from ..errors import EncodeError
from ._arguments import InputTypeError, ignore

_FIELDS = schema.AddedToken.__struct_fields__[1:]


class AddedToken:
    def __init__(
        self,
        content: str | None = None,
        single_word: bool = False,
        lstrip: bool = False,
        rstrip: bool = False,
        normalized: bool | None = None,
        special: bool = False,
        **unknown: object,
    ) -> None:
        ignore(unknown)
        if not isinstance(content, str | None):
            raise TypeError(f"content must be a str, not {type(content).__name__}")
        self.content, self.special = content or "", special
        self.single_word, self.lstrip, self.rstrip = single_word, lstrip, rstrip
        self._normalized = normalized

    @property
    def normalized(self) -> bool:
        return not self.special if self._normalized is None else self._normalized

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FIELDS}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # transformers gives only some fields, to change them in place.
        fields = (self.__getstate__() if vars(self) else {}) | state
        vars(self).update(vars(AddedToken(**{key: it for key, it in fields.items() if key in _FIELDS})))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AddedToken) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(self.content)

    def __str__(self) -> str:
        return self.content

    def __repr__(self) -> str:
        flags = ("rstrip", "lstrip", "single_word", "normalized", "special")
        return f'AddedToken("{self.content}", {", ".join(f"{flag}={getattr(self, flag)}" for flag in flags)})'


def to_schema(token: Any, *, special: bool) -> schema.AddedToken:
    """Takes a string, our AddedToken or the reference's. As there, `special` also changes the object."""
    token = AddedToken(token) if isinstance(token, str) else token
    if not isinstance(getattr(token, "content", None), str):
        raise TypeError(f"a token is a str or an AddedToken, not {type(token).__name__}")
    if special:
        token.special = True
    flags = (token.single_word, token.lstrip, token.rstrip, token.normalized, token.special)
    try:
        return schema.AddedToken(0, check_token(str.__str__(token.content)), *map(bool, flags))
    except EncodeError as error:
        raise InputTypeError(*error.args) from None


def to_schemas(tokens: Iterable[Any], *, special: bool) -> list[schema.AddedToken]:
    if isinstance(tokens, str):
        raise TypeError("expected a list of tokens, not one str")
    return [to_schema(token, special=special) for token in tokens]


def from_schema(token: schema.AddedToken) -> AddedToken:
    return AddedToken(
        token.content, token.single_word, token.lstrip, token.rstrip, token.normalized, token.special
    )
