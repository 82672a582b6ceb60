"""What there is to say about a file: its repairs, its oddities and its fast paths."""

from collections.abc import Iterator
from typing import Literal

from .._config import schema
from .compile import Compiled

_TOKENS_SHOWN = 20


class Diagnostic(str):
    """One sentence about a file. Its `kind` tells a repair from a note on something that needed none."""

    kind: Literal["repair", "note"]


def diagnostics(compiled: Compiled, repairs: tuple[str, ...], notes: tuple[str, ...]) -> Iterator[Diagnostic]:
    for at, text in enumerate([*repairs, *notes, *_oddities(compiled)]):
        diagnostic = Diagnostic(text)
        diagnostic.kind = "repair" if at < len(repairs) else "note"
        yield diagnostic


def _oddities(compiled: Compiled) -> Iterator[str]:
    config, engine = compiled.config, compiled.engine
    moved = compiled.moved_tokens()
    for token, id in moved[:_TOKENS_SHOWN]:
        yield f"added_tokens: {token.content!r} has the id {id}, not the stated {token.id}"
    if len(moved) > _TOKENS_SHOWN:
        yield f"added_tokens: {len(moved) - _TOKENS_SHOWN} more do not have their stated id"
    model = config.model
    if not isinstance(model, schema.Unigram) and model.unk_token is not None and engine.unk_id() is None:
        yield f"model: unk_token {model.unk_token!r} is not in the vocabulary, so unknown text is an error"
    if isinstance(model, schema.BPE) and model.dropout:
        yield f"model: dropout is {model.dropout}, so ids are random unless a seed is given"
    if config.truncation:
        yield f"truncation: calling the tokenizer cuts at {config.truncation.max_length} tokens by default"
    if config.padding:
        width = f"{config.padding.length} tokens" if config.padding.length is not None else "the longest row"
        yield f"padding: calling the tokenizer pads to {width} with the id {config.padding.pad_id} by default"
    if config.decoder is None:
        yield "decoder: there is none, so decoding joins tokens with spaces"


def explain(compiled: Compiled) -> str:
    config = compiled.config
    stages = {
        "normalizer": config.normalizer,
        "pre_tokenizer": config.pre_tokenizer,
        "model": config.model,
        "post_processor": config.post_processor,
        "decoder": config.decoder,
    }
    lines = ["Stages"]
    for stage, component in stages.items():
        names = [str(member.__struct_config__.tag) for member in schema.flatten(component)]
        lines.append(f"  {stage:<16}{', '.join(names) or 'none'}")
    if config.rules:
        lines.append(f"  {'rules':<16}{config.rules.format}'s own")
    lines.append("Fast paths")
    for name, is_on, detail in compiled.engine.verdicts():
        lines.append(f"  {name:<16}{'on' if is_on else 'off'}: {detail}")
    return "\n".join(lines)
