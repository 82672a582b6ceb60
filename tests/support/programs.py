"""Runs one program, written for tokenizers, on the reference and on the drop-in."""

import tokenizers

from tokenmill import compat


def assert_same(program):
    """`program(library)` yields what it sees."""
    expected, found = list(program(tokenizers)), list(program(compat))
    assert expected
    for step, (theirs, ours) in enumerate(zip(expected, found, strict=True)):
        assert ours == theirs, f"at step {step}"


def evaluate(source, library, **names):
    return eval(source, vars(library) | names)
