"""Each command: from its arguments to a function of the library, and from its result to the output."""

import json
import sys
import warnings
from argparse import Namespace
from typing import Any

import msgspec

from .. import corpus
from .._files import write_atomically
from .._loading import load
from .._tokenizer import Tokenizer
from ..corpus._encoder import Encoder, Loss
from ..corpus._inspect.segments import segments
from ..corpus._messages import counted, log, visible
from ..corpus._read.inputs import STDIN
from ..errors import RepairWarning
from . import _terminal
from ._comparison import render_comparison, render_comparison_page
from ._page import render_page
from ._report import render_counts, render_report
from ._show import render_segments


def _load(arguments: Namespace, *, quiet: bool = False, eos_token: str | None = None) -> Tokenizer:
    with warnings.catch_warnings(action="ignore", category=RepairWarning):
        tok = load(arguments.tokenizer, revision=arguments.revision, eos_token=eos_token)
    for repair in [] if quiet else _repairs(tok):
        log.warning(f"{arguments.tokenizer} was repaired: {repair}")
    return tok


def _load_named(arguments: Namespace, name: str) -> Tokenizer:
    return _load(Namespace(**vars(arguments) | {"tokenizer": name}))


def _repairs(tok: Tokenizer) -> list[str]:
    return [diagnostic for diagnostic in tok.diagnostics if diagnostic.kind == "repair"]


def _reading(arguments: Namespace) -> dict[str, Any]:
    names = ("input_format", "field", "keep_case", "skip_bad", "threads")
    return {name: getattr(arguments, name) for name in names}


def _special_tokens(arguments: Namespace) -> dict[str, Any]:
    add, split = not arguments.no_special_tokens, arguments.split_special_tokens
    return {"add_special_tokens": add, "split_special_tokens": split}


def encode(arguments: Namespace) -> None:
    tok, special = _load(arguments), _special_tokens(arguments)
    if arguments.text is not None:
        _terminal.write_bytes(msgspec.json.encode(tok.encode(arguments.text, **special)) + b"\n")
        Loss.of(Encoder(tok, **special).stretches([arguments.text])).warn()
        return
    encoder = msgspec.json.Encoder()
    for rows in corpus.encode(tok, arguments.files or STDIN, **special, **_reading(arguments)):
        _terminal.write_bytes(encoder.encode_lines(rows.to_lists()))


def decode(arguments: Namespace) -> None:
    skip, is_terminal = not arguments.keep_special_tokens, sys.stdout.isatty()
    for text in corpus.decode(_load(arguments), arguments.files or STDIN, skip_special_tokens=skip):
        if arguments.json:
            _write_json({"text": text})
        else:
            _terminal.write(visible(text, keep="\n\t") if is_terminal else text)


def _write_json(value: object, indent: int | None = None) -> None:
    # JSON may hold controls above U+007E as they are, and a terminal obeys some of those.
    _terminal.write(json.dumps(value, indent=indent, ensure_ascii=sys.stdout.isatty()))


def count(arguments: Namespace) -> None:
    tok, options = _load(arguments), _special_tokens(arguments) | _reading(arguments)
    with _terminal.progress_bar() as progress:
        counts = corpus.count(tok, arguments.files, progress=progress, **options)
    _terminal.write(render_counts(counts))


def show(arguments: Namespace) -> None:
    found = segments(Encoder(_load(arguments), **_special_tokens(arguments)), arguments.text)
    _terminal.write(render_segments(found, _terminal.columns(), _terminal.has_colour()))


def inspect(arguments: Namespace) -> None:
    tok, options = _load(arguments, quiet=True), _reading(arguments)
    with _terminal.progress_bar() as progress:
        report = corpus.inspect(
            tok, arguments.files, max_length=arguments.max_length, progress=progress, **options
        )
    if arguments.html:
        write_atomically(arguments.html, render_page(report, arguments.tokenizer).encode())
    if arguments.json:
        _write_json(msgspec.to_builtins(report), indent=1)
    else:
        _terminal.write(render_report(report, arguments.tokenizer, _terminal.columns()))


def train(arguments: Namespace) -> None:
    from ._train import run

    like, extend = (
        None if it is None else _load_named(arguments, it) for it in (arguments.like, arguments.extend)
    )
    run(arguments, like, extend, **_reading(arguments))


def compare(arguments: Namespace) -> None:
    names = [arguments.tokenizer, *arguments.others]
    toks = [(name, _load_named(arguments, name)) for name in names]
    options = _special_tokens(arguments) | _reading(arguments)
    with _terminal.progress_bar() as progress:
        result = corpus.compare(toks, arguments.files, progress=progress, **options)
    if arguments.html:
        write_atomically(arguments.html, render_comparison_page(result).encode())
    if arguments.json:
        _write_json(msgspec.to_builtins(result), indent=1)
    else:
        _terminal.write(render_comparison(result, _terminal.columns()))


def repair(arguments: Namespace) -> None:
    tok = _load(arguments, quiet=True)
    tok.save(arguments.output)
    for line in _repairs(tok) or ["nothing needed repair"]:
        _terminal.tell(line)


def shard(arguments: Namespace) -> None:
    tok = _load(arguments, eos_token=arguments.eos_token)
    with _terminal.progress_bar() as progress:
        manifest = corpus.shard(
            tok,
            arguments.files,
            arguments.output,
            arguments.format,
            eos=arguments.eos or arguments.eos_token is not None,
            split_special_tokens=not arguments.match_special_tokens,
            shard_size=arguments.shard_size,
            seed=arguments.seed,
            tokenizer_name=arguments.tokenizer_name,
            scheduler=arguments.scheduler,
            rank=arguments.rank or 0,
            world_size=arguments.world_size or 1,
            progress=progress,
            **_reading(arguments),
        )
    shards = counted(sum(bool(shard.files) for shard in manifest.shards), "shard")
    content = f"{counted(manifest.documents, 'document')}, {counted(manifest.tokens, 'token')}"
    state = "" if manifest.complete else " so far; the last rank to finish writes the manifest"
    _terminal.write(f"{visible(arguments.output)}: {shards}, {content} as {manifest.settings.dtype}{state}")
