"""Where two renderings agree."""

import bisect
import re

# Texts that differ within a tag or a word share no part of it: `<think>` and `<tool_call>` do not share `<t`.
_UNITS = re.compile(r"<[^<>\n]{1,64}>|\[[^\[\]\n]{1,64}\]|\w+|.", re.DOTALL)
_LONGEST_TAG = 66


def shared_start(first: str, second: str) -> int:
    """The length of what both begin with, in whole tags and words of `first`."""
    if second.startswith(first):
        return len(first)
    lengths = range(1, len(first) + 1)
    length = bisect.bisect_left(lengths, True, key=lambda length: not second.startswith(first[:length]))
    units = _UNITS.finditer(first, max(length - _LONGEST_TAG, 0))
    return next(unit.start() for unit in units if unit.end() > length)


def shared_end(first: str, second: str) -> int:
    """The length of what both end with, in whole tags and words of `first`."""
    lengths = range(1, len(first) + 1)
    start = len(first) - bisect.bisect_left(
        lengths, True, key=lambda length: not second.endswith(first[-length:])
    )
    units = _UNITS.finditer(first, max(start - _LONGEST_TAG, 0))
    return next((len(first) - unit.start() for unit in units if unit.start() >= start), 0)
