"""The reference's forms of input, as the core takes them. Messages start with what callers look for."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..errors import EncodeError
from ._model_files import Path

_BYTES_OF_LINES = 1 << 22


def check_text(text: Any, pre_split: bool) -> Any:
    if not pre_split:
        if not isinstance(text, str):
            raise TypeError(f"TextInputSequence must be str, not {type(text).__name__}")
        return text
    # Copied, since fields are computed later, when the caller may have changed the list.
    words = tuple(text) if isinstance(text, Iterable) and not isinstance(text, str | bytes) else None
    if words is None or not all(issubclass(kind, str) for kind in set(map(type, words))):
        raise TypeError(f"PreTokenizedInputSequence must be Union[List[str], Tuple[str]], not {text!r:.60}")
    return words


def unzip(rows: Iterable[Any], pre_split: bool) -> tuple[list[Any], list[Any] | None]:
    """The first and second texts of rows that are each a text or a pair. An ellipsis stands for none."""
    if isinstance(rows, str | bytes):
        raise TypeError("expected a list of texts, not one text")
    rows = list(rows)
    if not pre_split and set(map(type, rows)) <= {str}:
        return rows, None
    texts, pairs = [], []
    for at, row in enumerate(rows):
        is_two = not isinstance(row, str | bytes | dict) and hasattr(row, "__len__") and len(row) == 2
        is_pair = is_two and not (pre_split and isinstance(row[0], str))
        try:
            texts.append(check_text(row[0] if is_pair else row, pre_split))
            pairs.append(check_text(row[1], pre_split) if is_pair else ...)
        except TypeError as error:
            form = "PreTokenizedEncodeInput" if pre_split else "TextEncodeInput"
            raise TypeError(
                f"{form} must be Union[a text, a pair of texts], but in row {at}: {error}"
            ) from None
    return texts, None if all(pair is ... for pair in pairs) else pairs


def texts_of_iterator(items: Iterable[Any]) -> Iterator[Any]:
    """Each item is a text, or any iterable of texts."""
    return (item if isinstance(item, str | list) else list(item) for item in items)


def lines_of_files(paths: Iterable[Path]) -> Iterator[list[str]]:
    """Lines end at a line feed alone, and keep it."""
    if isinstance(paths, str | bytes):
        raise TypeError("expected a list of paths, not one path")
    for path in paths:
        with open(path, encoding="utf-8", newline="\n") as file:
            try:
                yield from iter(lambda: file.readlines(_BYTES_OF_LINES), [])
            except UnicodeDecodeError as error:
                raise EncodeError(f"{path}: it is not UTF-8: {error.reason}") from None
