"""`inspect`: a report on a tokenizer's file, and on how well it fits a corpus."""

from typing import Any, Unpack

from msgspec import Struct

from ..._config import schema
from ..._engine.options import whole
from ...errors import TokenmillError
from .._encoder import Encoder, as_tokenizer
from .._read.inputs import Files, Reading, ReadingKeywords, find_inputs
from .._streams import Progress, encode_inputs
from .findings import Finding, findings
from .fit import Fit, measure

_STAGES = ("normalizer", "pre_tokenizer", "model", "post_processor", "decoder")
_ROLES = ("pad", "bos", "eos", "unk", "mask")
_USUAL_MAX_LENGTH = 512


class Role(Struct, frozen=True):
    id: int
    token: str | None


class MovedToken(Struct, frozen=True):
    token: str
    stated_id: int
    id: int


class FastPath(Struct, frozen=True):
    name: str
    is_on: bool
    detail: str


class Report(Struct, frozen=True):
    vocabulary: int
    largest_id: int | None
    roles: dict[str, Role]
    stages: dict[str, list[str]]
    repairs: list[str]
    moved_tokens: list[MovedToken]
    findings: list[Finding]
    fast_paths: list[FastPath]
    corpus: Fit | None


def inspect(
    tokenizer: Any,
    files: Files = (),
    *,
    max_length: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **reading: Unpack[ReadingKeywords],
) -> Report:
    """What is wrong or odd in a tokenizer and, given files, how well it fits them.

    The result has the fields of `tokenmill inspect --json`. Documents longer than `max_length` tokens are
    counted; it defaults to the file's truncation, else 512.
    """
    tok, how = as_tokenizer(tokenizer), Reading(**reading)
    encoder, inputs = Encoder(tok, True, False), find_inputs(files, how)
    if not inputs and (max_length is not None or how != Reading()):
        raise TokenmillError("max_length and the options for reading need files to read")
    view, config = encoder.view, encoder.view.config
    if max_length is None:
        max_length = config.truncation.max_length if config.truncation else _USUAL_MAX_LENGTH
    max_length, fit = whole("max_length", max_length), None
    if inputs:
        fit = measure(encoder, encode_inputs(encoder, inputs, how, threads, progress), max_length)
    role_ids = {role: getattr(tok, f"{role}_token_id") for role in _ROLES}
    return Report(
        vocabulary=len(tok),
        largest_id=view.largest_id(),
        roles={role: Role(id, tok.id_to_token(id)) for role, id in role_ids.items() if id is not None},
        stages={
            stage: [str(member.__struct_config__.tag) for member in schema.flatten(getattr(config, stage))]
            for stage in _STAGES
        },
        repairs=[str(diagnostic) for diagnostic in tok.diagnostics if diagnostic.kind == "repair"],
        moved_tokens=[MovedToken(token.content, token.id, id) for token, id in view.moved_tokens()],
        findings=findings(encoder),
        fast_paths=[FastPath(*verdict) for verdict in view.fast_paths()],
        corpus=fit,
    )
