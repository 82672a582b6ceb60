"""`inspect`: a report on a tokenizer's file, and on how well it fits a corpus."""

import os
from typing import Any, Unpack

from ..._config import schema
from ..._engine.options import whole
from ..._files import write_atomically
from ...errors import TokenmillError
from .._encoder import Encoder, as_tokenizer
from .._read.discovery import find_inputs
from .._read.inputs import Files, Reading, ReadingKeywords, StrPath
from .._records import choose_encoder
from .._streams import Progress, encode_inputs
from .findings import findings
from .fit import measure
from .page import check_page, render_page
from .report import FastPath, MovedToken, Report, Role

_STAGES = ("normalizer", "pre_tokenizer", "model", "post_processor", "decoder")
_ROLES = ("pad", "bos", "eos", "unk", "mask", "cls", "sep")
_USUAL_MAX_LENGTH = 512


def inspect(
    tokenizer: Any,
    files: Files = (),
    *,
    max_length: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    add_special_tokens: bool = True,
    split_special_tokens: bool | None = None,
    seed: int | None = None,
    chat_template: str | None = None,
    revision: str | None = None,
    html: StrPath | None = None,
    **reading: Unpack[ReadingKeywords],
) -> Report:
    """What is wrong or odd in a tokenizer and, given files, how well it fits them.

    The result has the fields of `tokenmill inspect --json`. Documents longer than `max_length` tokens are
    counted; it defaults to the file's truncation, else 512. `html` is where to write it as a page too.
    """
    tok, how = as_tokenizer(tokenizer, revision), Reading(**reading)
    inputs, options = find_inputs(files, how), (max_length, seed, chat_template, split_special_tokens)
    if not inputs and (options != (None,) * len(options) or not add_special_tokens or how != Reading()):
        raise TokenmillError("max_length and the options for reading and encoding need files to read")
    check_page(html, (it.path for it in inputs))
    encoder, inputs = choose_encoder(
        tok, inputs, how, add_special_tokens, split_special_tokens, chat_template, None
    )
    view, config = encoder.view, encoder.view.config
    if max_length is None:
        max_length = config.truncation.max_length if config.truncation else _USUAL_MAX_LENGTH
    max_length, fit = whole("max_length", max_length), None
    if inputs:
        fit = measure(encoder, encode_inputs(encoder, inputs, how, threads, progress, seed), max_length)
    role_ids = {role: getattr(tok, f"{role}_token_id") for role in _ROLES}
    report = Report(
        vocabulary=len(tok),
        largest_id=view.largest_id(),
        roles={role: Role(id, tok.id_to_token(id)) for role, id in role_ids.items() if id is not None},
        stages={
            stage: [str(member.__struct_config__.tag) for member in schema.flatten(getattr(config, stage))]
            for stage in _STAGES
        },
        repairs=[str(diagnostic) for diagnostic in tok.diagnostics if diagnostic.kind == "repair"],
        moved_tokens=[MovedToken(token.content, token.id, id) for token, id in view.moved_tokens()],
        findings=findings(Encoder(tok, True, False)),
        fast_paths=[FastPath(*verdict) for verdict in view.fast_paths()],
        corpus=fit,
    )
    if html is not None:
        name = os.fspath(tokenizer) if isinstance(tokenizer, str | os.PathLike) else view.pretrained_name
        write_atomically(html, render_page(report, name or "A tokenizer").encode())
    return report
