"""A tokenizer's five components as attributes, which take the reference's own objects."""

from typing import Any

import msgspec

from .._engine.compile import Compiled, compile_file
from ..errors import ConfigError

_SECTION_OF_MODULE = {
    "normalizers": "normalizer",
    "pre_tokenizers": "pre_tokenizer",
    "models": "model",
    "processors": "post_processor",
    "decoders": "decoder",
}


class Component:
    """What reading such an attribute gives. It can be assigned again, but not changed."""

    __slots__ = ("_json",)

    def __init__(self, json: bytes) -> None:
        self._json = json

    def __getstate__(self) -> bytes:
        return self._json

    def __reduce__(self) -> tuple[Any, ...]:
        return Component, (self._json,)

    def __repr__(self) -> str:
        return f"Component({self._json[:200].decode(errors='ignore')})"


class Section:
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, tok: Any, owner: type) -> Any:
        if tok is None:
            return self
        section = _sections(tok._current().export())[self._name]
        return None if bytes(section) == b"null" else Component(bytes(section))

    def __set__(self, tok: Any, component: Any) -> None:
        tok._compiled = _replace(tok._current(), self._name, component)


def _sections(json: bytes) -> dict[str, msgspec.Raw]:
    return msgspec.json.decode(json, type=dict[str, msgspec.Raw])


def _replace(compiled: Compiled, name: str, component: Any) -> Compiled:
    kind = type(component).__name__
    try:
        state = b"null" if component is None and name != "model" else component.__getstate__()
    except Exception as error:
        raise TypeError(f"{name}: this {kind} cannot be written as JSON: {error}") from error
    # Some types have one name in two sections, and only the module tells them apart.
    module = type(component).__module__.removeprefix("tokenizers.")
    if not isinstance(state, bytes) or _SECTION_OF_MODULE.get(module, name) != name:
        raise TypeError(f"expected a {name} of tokenizers, not {type(component).__module__}.{kind}")
    data = msgspec.json.encode(_sections(compiled.dump()) | {name: msgspec.Raw(state)})
    exact_scores = not isinstance(component, Component) if name == "model" else compiled.exact_scores
    replaced, _ = compile_file(data, f"the assigned {name}", strict=True, exact_scores=exact_scores)
    for token, id in replaced.moved_tokens():
        raise ConfigError(f"this model would move the added token {token.content!r} from {token.id} to {id}")
    return replaced
