"""Repairs to the settings of a file that the reference refuses. Each is reported, and none is a guess."""

from msgspec import Raw

from .._serialize import serialize
from .document import SECTIONS, Document, Json, starts_with
from .schema import Config

_BYTE_LEVEL = {"add_prefix_space": False, "trim_offsets": True}
_METASPACE = {"replacement": "▁"}
# For each option that a file must state, the default of the reference's Python constructor.
_DEFAULTS: dict[str, dict[str, Json]] = {
    "normalizer": {
        "BertNormalizer": {"clean_text": True, "handle_chinese_chars": True, "lowercase": True},
        "Strip": {"strip_left": True, "strip_right": True},
        "Prepend": {"prepend": "▁"},
    },
    "pre_tokenizer": {
        "ByteLevel": _BYTE_LEVEL,
        "Metaspace": _METASPACE,
        "Split": {"invert": False},
        "Digits": {"individual_digits": False},
    },
    "post_processor": {"ByteLevel": _BYTE_LEVEL},
    "decoder": {
        "ByteLevel": _BYTE_LEVEL,
        "Metaspace": _METASPACE,
        "WordPiece": {"prefix": "##", "cleanup": True},
        "BPEDecoder": {"suffix": "</w>"},
        "CTC": {"pad_token": "<pad>", "word_delimiter_token": "|", "cleanup": True},
        "Strip": {"content": " ", "start": 0, "stop": 0},
    },
    "model": {
        "WordLevel": {"unk_token": "<unk>"},
        "WordPiece": {
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    },
}
_TRUNCATION = {"strategy": "LongestFirst", "stride": 0}
_PADDING = {
    "strategy": "BatchLongest",
    "direction": "Right",
    "pad_id": 0,
    "pad_type_id": 0,
    "pad_token": "[PAD]",
}
ADDED_TOKEN_FLAGS = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
_ADDED_TOKEN = {"id": 0, **ADDED_TOKEN_FLAGS}


def repair(document: Document) -> None:
    root = document.root
    if extra := [key for key in root if key not in Config.__struct_encode_fields__]:
        document.repairs.append(f"ignored the extra top-level keys {extra}")
        document.root = root = {key: value for key, value in root.items() if key not in extra}
    if root.get("added_tokens", []) is None:
        document.repairs.append("added_tokens: read null as none")
        root["added_tokens"] = []
    _model(document, root["model"])
    _character_level(document)
    _empty_charsmaps(document)
    _old_metaspace(document)
    for section in SECTIONS:
        for path, node in document.components(section):
            _fill(document, path, node, _DEFAULTS[section].get(str(node.get("type")), {}))
    _fill(document, "truncation", root.get("truncation"), _TRUNCATION)
    _fill(document, "padding", root.get("padding"), _PADDING)
    _added_tokens(document)


def _fill(document: Document, path: str, node: object, defaults: Json) -> None:
    if isinstance(node, dict) and (missing := {k: v for k, v in defaults.items() if node.get(k) is None}):
        document.repairs.append(f"{path}: took the missing {serialize(missing).decode()}")
        node.update(missing)


def _added_tokens(document: Document) -> None:
    incomplete = [token for token in document.added_tokens() if not _ADDED_TOKEN.keys() <= token.keys()]
    if incomplete:
        missing = [key for key in _ADDED_TOKEN if any(key not in token for token in incomplete)]
        document.repairs.append(
            f"added_tokens: {len(incomplete)} lack {missing}; took missing flags as false"
        )
    for token in incomplete:
        token.update(_ADDED_TOKEN | token)


def _model(document: Document, model: Json) -> None:
    if "type" not in model and model.keys() == {"vocab"}:
        document.repairs.append("model: read a bare vocab as WordLevel")
        model["type"] = "WordLevel"
    merges = model.get("merges", Raw(b"null"))
    is_absent = not starts_with(merges, b"[") and b"".join(bytes(merges).split()) in (b"null", b"{}")
    if model.get("type") == "BPE" and is_absent:
        document.repairs.append("model.merges: there is no list; took it as empty")
        model["merges"] = Raw(b"[]")
    _fill(document, "model", model, _DEFAULTS["model"].get(str(model.get("type")), {}))


def _character_level(document: Document) -> None:
    """Taken literally, ByteLevel over a vocabulary of plain characters would lose every space."""

    def byte_levels(section: str) -> list[Json]:
        return [node for _, node in document.components(section) if node.get("type") == "ByteLevel"]

    if all(_BYTE_LEVEL.keys() <= node.keys() for node in byte_levels("pre_tokenizer")):
        return
    vocab = document.vocab()
    if " " not in vocab or any("Ġ" in str(token) for token in vocab):
        return
    document.repairs.append(
        "pre_tokenizer: ByteLevel lacks its options, and the vocabulary has a raw space and no Ġ; "
        "read it as character-level, with a Fuse decoder"
    )
    replacements: dict[str, Json] = {
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": []},
        "decoder": {"type": "Fuse"},
    }
    for section, replacement in replacements.items():
        for node in byte_levels(section):
            node.clear()
            node.update(replacement)
    if document.root["pre_tokenizer"] == replacements["pre_tokenizer"]:
        document.root["pre_tokenizer"] = None
    document.root["decoder"] = document.root.get("decoder") or replacements["decoder"]


def _empty_charsmaps(document: Document) -> None:
    for path, node in document.components("normalizer"):
        if node.get("type") == "Precompiled" and node.get("precompiled_charsmap") in (None, ""):
            document.repairs.append(f"{path}: left out a Precompiled step that has no map")
            node.clear()
            node.update(type="Sequence", normalizers=[])


def _old_metaspace(document: Document) -> None:
    for path, node in (*document.components("pre_tokenizer"), *document.components("decoder")):
        if node.get("type") == "Metaspace" and node.get("add_prefix_space") is False:
            _fill(document, path, node, {"prepend_scheme": "never"})
            if node["prepend_scheme"] != "never":
                document.faults.append(f"{path}: add_prefix_space is false, but prepend_scheme is not never")
