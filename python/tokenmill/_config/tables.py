"""A slow, thorough look at a model's tables, for when the core has stopped at their first fault."""

from typing import Annotated

import msgspec

from .._serialize import serialize
from .document import Document
from .schema import Id

_FAULTS_SHOWN = 10
_Merge = str | Annotated[list[str], msgspec.Meta(min_length=2, max_length=2)]


def examine_tables(document: Document) -> None:
    """Lists the faults, and rewrites string merges whose tokens hold spaces."""
    model = document.root["model"]
    kind = list[tuple[str, float]] if model.get("type") == "Unigram" else dict[str, Id]
    vocab = _decode(document, "vocab", kind)
    merges = _decode(document, "merges", list[_Merge]) if model.get("type") == "BPE" else None
    if not isinstance(vocab, dict) or not isinstance(merges, list):
        return
    prefix = model.get("continuing_subword_prefix")
    prefix_bytes = len(prefix.encode()) if isinstance(prefix, str) else 0
    longest = max(map(len, vocab), default=0)
    pairs: list[list[str]] = []
    faults, respelled = [], 0
    for index, merge in enumerate(merges):
        if isinstance(merge, str) and merge.startswith("#version"):
            continue
        readings = _readings(merge, vocab, longest) if isinstance(merge, str) else [merge]
        respelled += isinstance(merge, str) and merge.count(" ") > 1
        if fault := _fault(readings, vocab, prefix_bytes):
            faults.append(f"model.merges[{index}] = {merge!r:.80}: {fault}")
        pairs += readings
    document.faults += faults[:_FAULTS_SHOWN]
    if len(faults) > _FAULTS_SHOWN:
        document.faults.append(f"model.merges: {len(faults) - _FAULTS_SHOWN} more have such faults")
    if respelled:
        document.repairs.append(
            f"model.merges: split {respelled} strings in the one way that the vocabulary allows"
        )
    elif len({type(merge) for merge in merges}) > 1:
        document.repairs.append("model.merges: read a mixture of strings and pairs")
    model["merges"] = msgspec.Raw(serialize(pairs))


def _decode(document: Document, key: str, kind: object) -> object:
    try:
        table = document.root["model"].get(key)
        return None if table is None else msgspec.json.decode(table, type=kind)
    except msgspec.MsgspecError as error:
        document.faults.append(f"model.{key}: {error}".replace("`$", f"`{key}"))
        return None


def _readings(merge: str, vocab: dict[str, int], longest: int) -> list[list[str]]:
    if merge.count(" ") == 1:
        return [merge.split(" ")]
    spaces = (at for at, c in enumerate(merge[: longest + 1]) if c == " " and len(merge) - at <= longest + 1)
    splits = ([merge[:at], merge[at + 1 :]] for at in spaces)
    readings = [pair for pair in splits if pair[0] in vocab and pair[1] in vocab]
    # Of several, only one whose result is a token can be meant.
    return [pair for pair in readings if "".join(pair) in vocab] or readings


def _fault(readings: list[list[str]], vocab: dict[str, int], prefix_bytes: int) -> str | None:
    if len(readings) != 1:
        ways = f"{len(readings)} ways" if readings else "no way"
        return f"the vocabulary allows {ways} to split it in two; write the merges as pairs"
    left, right = readings[0]
    result = left + right.encode()[prefix_bytes:].decode(errors="replace")
    missing = next((token for token in (left, right, result) if token not in vocab), None)
    if missing is None:
        return None
    return f"{missing!r:.80} is not in the vocabulary; add it there, or remove the merge"
