"""Each command: from its arguments to a function of the library, and from its result to the output."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from .. import corpus
from .._engine.results import Rows
from .._files import read_file, write_atomically
from .._loading import load
from .._serialize import serialize
from .._tokenizer import Tokenizer
from ..corpus._encoder import Encoder, Loss, text_encoder
from ..corpus._inspect.page import check_page, render_page
from ..corpus._inspect.segments import segments
from ..corpus._messages import counted, log, storable, visible
from ..corpus._read.inputs import DEFAULT_FIELD, STDIN
from ..corpus._streams import Count
from ..errors import ConfigError
from . import _terminal
from ._comparison import render_comparison
from ._report import render_counts, render_report
from ._show import render_segments


def _load(arguments: Namespace, *, quiet: bool = False, eos_token: str | None = None) -> Tokenizer:
    options: dict[str, Any] = {
        name: getattr(arguments, name, None) for name in ("revision", "subfolder", "pattern", "file")
    }
    special_tokens = dict(getattr(arguments, "special_id", None) or ()) or None
    options = dict(getattr(arguments, "settings", None) or ()) | options | {"special_tokens": special_tokens}
    options |= {} if eos_token is None else {"eos_token": eos_token}
    with _terminal.logged_warnings():
        tok = load(arguments.tokenizer, **options)
    for repair in [] if quiet else _repairs(tok):
        log.warning(f"{arguments.tokenizer} was repaired: {repair}")
    return tok


def _load_named(arguments: Namespace, name: str) -> Tokenizer:
    return _load(Namespace(**vars(arguments) | {"tokenizer": name}))


def _repairs(tok: Tokenizer) -> list[str]:
    return [diagnostic for diagnostic in tok.diagnostics if diagnostic.kind == "repair"]


def _reading(arguments: Namespace) -> dict[str, Any]:
    names = ("input_format", "field", "encoding", "keep_case", "skip_bad", "threads")
    options = {name: getattr(arguments, name) for name in names}
    return options | {"field": options["field"] or DEFAULT_FIELD}


def _encoding(arguments: Namespace) -> dict[str, Any]:
    """What was not given keeps the function's own default."""
    names = ("add_special_tokens", "split_special_tokens", "seed", "train_on", "chat_template")
    options = {name: value for name in names if (value := getattr(arguments, name, None)) is not None}
    if (template := options.get("chat_template")) and (
        os.path.isfile(template) or not template.isidentifier()
    ):
        options["chat_template"] = _template_in(template)
    return options


def _template_in(path: str) -> str:
    try:
        return read_file(path).decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: it is not UTF-8") from None


def _encoder(arguments: Namespace) -> Encoder:
    return text_encoder(
        _load(arguments), arguments.add_special_tokens is not False, arguments.split_special_tokens
    )


def _rows_of_text(arguments: Namespace) -> Rows:
    encoder = _encoder(arguments)
    rows = encoder.rows([arguments.text], seed=arguments.seed)
    Loss.of(encoder.stretches([arguments.text])).warn()
    return rows


def encode(arguments: Namespace) -> None:
    batches: Iterable[Rows]
    if arguments.text is None:
        options = _encoding(arguments) | _reading(arguments)
        if not arguments.json:
            # A conversation with nothing to learn is a fault only where its labels are wanted.
            options["train_on"] = None
        batches = corpus.encode(_load(arguments), arguments.files or STDIN, **options)
    else:
        batches = [_rows_of_text(arguments)]
    for rows in batches:
        records: list[Any] = rows.to_lists()
        if arguments.json:
            records = [{"input_ids": ids} for ids in records]
            if rows.labels is not None:
                for record, labels in zip(
                    records, np.split(rows.labels, rows.row_splits[1:-1]), strict=False
                ):
                    record["labels"] = labels.tolist()
        _terminal.write_bytes(b"".join(serialize(record) + b"\n" for record in records))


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
    if arguments.text is None:
        tok, options = _load(arguments), _encoding(arguments) | _reading(arguments)
        with _terminal.progress_bar() as progress:
            counts = corpus.count(tok, arguments.files or STDIN, progress=progress, **options)
    else:
        counts = [Count("--text", 1, len(arguments.text.encode()), len(_rows_of_text(arguments).ids))]
    if arguments.json:
        _write_json(msgspec.to_builtins(counts), indent=1)
    else:
        _terminal.write(render_counts(counts))


def show(arguments: Namespace) -> None:
    found = segments(_encoder(arguments), arguments.text, arguments.seed or 0)
    if arguments.json:
        _write_json(msgspec.to_builtins(found), indent=1)
    else:
        _terminal.write(render_segments(found, _terminal.columns(), _terminal.has_colour()))


def inspect(arguments: Namespace) -> None:
    tok, options = _load(arguments, quiet=True), _encoding(arguments) | _reading(arguments)
    check_page(arguments.html, arguments.files)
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
    options = _encoding(arguments) | _reading(arguments)
    with _terminal.progress_bar() as progress:
        result = corpus.compare(toks, arguments.files, progress=progress, html=arguments.html, **options)
    if arguments.json:
        _write_json(msgspec.to_builtins(result), indent=1)
    else:
        _terminal.write(render_comparison(result, _terminal.columns()))


def _save(tok: Tokenizer, arguments: Namespace) -> list[str]:
    """Gives the ways in which the tokenizer.json alone can give other ids."""
    tok.save(arguments.output, overwrite=arguments.overwrite, approximate=arguments.approximate)
    differences = rules.differences if (rules := tok._compiled.config.rules) else []
    for difference in differences:
        log.warning(f"the tokenizer.json alone can give other ids: {difference}")
    return differences


def convert(arguments: Namespace) -> None:
    messages = _save(_load(arguments), arguments)
    if arguments.json:
        _write_json({"output": storable(arguments.output), "warnings": messages}, indent=1)


def repair(arguments: Namespace) -> None:
    tok = _load(arguments, quiet=True)
    _save(tok, arguments)
    if arguments.json:
        _write_json({"output": storable(arguments.output), "repairs": _repairs(tok)}, indent=1)
        return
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
            shard_size=arguments.shard_size,
            tokenizer_name=arguments.tokenizer_name,
            id_field=arguments.id_field,
            scheduler=arguments.scheduler,
            rank=arguments.rank or 0,
            world_size=arguments.world_size or 1,
            progress=progress,
            **_encoding(arguments) | _reading(arguments),
        )
    if arguments.json:
        _write_json(msgspec.to_builtins(manifest), indent=1)
        return
    shards = counted(sum(bool(shard.files) for shard in manifest.shards), "shard")
    content = f"{counted(manifest.documents, 'document')}, {counted(manifest.tokens, 'token')}"
    state = "" if manifest.complete else " so far; the last rank to finish writes the manifest"
    _terminal.write(f"{visible(arguments.output)}: {shards}, {content} as {manifest.settings.dtype}{state}")
