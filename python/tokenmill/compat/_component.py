"""A component is a mutable view of one struct of the config. Tokenizers that hold it follow its changes."""

import copy
from collections.abc import Iterable
from typing import Any, ClassVar, Generic, Self, TypeVar

import msgspec
from msgspec.structs import replace

from .._config import schema
from .._core import note_change
from .._serialize import serialize
from ..errors import ConfigError
from ._arguments import field_types, typed, unsigned
from ._repr import as_repr, as_str

T = TypeVar("T")


class Changes:
    """Components do not know who holds them, so any change makes every tokenizer look at its own again."""

    stamp = object()

    def note(self) -> None:
        self.stamp = object()
        note_change()


changes = Changes()


class Setting(Generic[T]):
    """An attribute that stands for a field of its owner's `_config`, by default the one of its own name."""

    def __init__(self, field: str = "") -> None:
        self._field = field

    def __set_name__(self, owner: type, name: str) -> None:
        self._name, self._field = name, self._field or name

    def __get__(self, owner: Any, kind: type | None = None) -> T:
        value: Any = self if owner is None else self.read(getattr(owner._config, self._field))
        return value  # type: ignore[no-any-return]

    def __set__(self, owner: Any, value: T) -> None:
        kind: Any = type(owner._config)
        stored = typed(self._name, self.write(value), field_types(kind)[self._field])
        owner._change(replace(owner._config, **{self._field: stored}))

    def read(self, stored: Any) -> Any:
        return stored

    def write(self, value: Any) -> Any:
        return value


class ComponentView:
    __slots__ = ("__weakref__", "_config", "_members")

    _config: Any
    # Of a family, such as the normalizers: its section of the config, its structs, and the class for each.
    _section: ClassVar[str]
    _classes: ClassVar[dict[type, type[Any]]]

    def __init_subclass__(cls, section: str | None = None, of: type | None = None) -> None:
        if section:
            cls._section, cls._classes = section, {}
        if of:
            cls._classes[of], cls._kind = cls, of  # type: ignore[attr-defined]

    def __init__(self) -> None:
        if not hasattr(self, "_kind"):
            raise TypeError(f"{type(self).__name__} is only a base class")
        self._config = self._kind()

    @classmethod
    def _of(cls, config: Any) -> Self:
        view: Self = object.__new__(cls._classes[type(config)])
        view._load(config)
        return view

    @classmethod
    def _parse(cls, json: bytes) -> Any:
        try:
            config = msgspec.json.decode(json, type=field_types(schema.Config)[cls._section])
        except (msgspec.MsgspecError, RecursionError) as error:
            raise ConfigError(f"this is no {cls._section}: {error}") from None
        if config is None:
            raise ConfigError(f"null is no {cls._section}")
        return config

    @classmethod
    def _adopt(cls, component: Any) -> Self:
        """Ours as it is, or a copy of the reference's."""
        kind = type(component)
        if getattr(kind, "_classes", None) is cls._classes:
            return component  # type: ignore[no-any-return]
        # Some structs serve in several sections, and only the class tells them apart.
        module = next(iter(cls._classes.values())).__module__.replace("tokenmill.compat", "tokenizers")
        if all(base.__module__ != module for base in kind.__mro__):
            raise TypeError(f"expected a {cls._section}, not {kind.__module__}.{kind.__name__}")
        try:
            state = component.__getstate__()
        except Exception as error:
            raise TypeError(f"tokenmill cannot run a {cls._section} written in Python: {error}") from error
        return cls._of(cls._parse(state))

    def _load(self, config: Any) -> None:
        self._config = config

    def _change(self, config: Any) -> None:
        self._load(config)
        changes.note()

    def _described(self) -> Any:
        """The struct for a config."""
        return self._config

    def _canonical(self) -> Any:
        """The same, as the reference would write it."""
        return self._described()

    def __getstate__(self) -> bytes:
        return serialize(self._canonical())

    def __setstate__(self, state: bytes) -> None:
        config, is_in_use = self._parse(state), hasattr(self, "_config")
        if not isinstance(self, self._classes[type(config)]):
            self.__class__ = self._classes[type(config)]
        (self._change if is_in_use else self._load)(config)

    def __repr__(self) -> str:
        return as_repr(self._canonical())

    def __str__(self) -> str:
        return as_str(self._canonical())


class SequenceView(ComponentView):
    """Shares its members with whoever gave them, and is flat, as in the reference."""

    _members: list[Any]

    def _gather(self, components: Iterable[Any]) -> None:
        views = [self._adopt(component) for component in components]
        self._config = self._kind([])  # type: ignore[attr-defined]
        self._members = [it for view in views for it in getattr(view, "_members", [view])]

    def _load(self, config: Any) -> None:
        (members,) = msgspec.structs.astuple(config)
        self._config, self._members = type(config)([]), [self._of(member) for member in members]

    def _described(self) -> Any:
        return type(self._config)([member._described() for member in self._members])

    def _canonical(self) -> Any:
        return type(self._config)([member._canonical() for member in self._members])

    def __getitem__(self, index: int) -> Any:
        return self._members[unsigned("index", index)]

    def __setitem__(self, index: int, component: Any) -> None:
        if isinstance(member := self._adopt(component), SequenceView):
            raise ConfigError("a member of a Sequence cannot be replaced by a Sequence")
        self._members[unsigned("index", index)] = copy.copy(member)
        changes.note()
