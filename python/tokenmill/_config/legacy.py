"""Old forms that the reference still reads. Upgrading them is no repair."""

from .document import SECTIONS, Document, Json, starts_with

# A component whose type is absent or unknown is the first kind whose fields it has.
_NORMALIZERS = {
    "BertNormalizer": {"clean_text", "handle_chinese_chars", "lowercase"},
    "Strip": {"strip_left", "strip_right"},
    "Sequence": {"normalizers"},
    "Replace": {"pattern", "content"},
    "Prepend": {"prepend"},
}
_OTHER_NORMALIZERS = (
    "Precompiled",
    "NFC",
    "NFD",
    "NFKC",
    "NFKD",
    "Lowercase",
    "StripAccents",
    "Nmt",
    "ByteLevel",
)
_DECODERS = {
    "BPEDecoder": {"suffix"},
    "WordPiece": {"prefix", "cleanup"},
    "CTC": {"pad_token", "word_delimiter_token", "cleanup"},
    "Replace": {"pattern", "content"},
    "Strip": {"content", "start", "stop"},
}
_OTHER_DECODERS = ("ByteLevel", "Metaspace", "Sequence", "Fuse", "ByteFallback")
# For these the reference goes by the fields even against the stated type.
_PROCESSORS = {
    "RobertaProcessing": {"sep", "cls", "trim_offsets", "add_prefix_space"},
    "BertProcessing": {"sep", "cls"},
    "TemplateProcessing": {"single", "pair", "special_tokens"},
}
_MODELS = {
    "BPE": {"vocab", "merges"},
    "WordPiece": {"vocab", "unk_token", "continuing_subword_prefix", "max_input_chars_per_word"},
    "WordLevel": {"vocab", "unk_token"},
}


def upgrade(document: Document) -> None:
    for _, node in document.components("normalizer"):
        if node.get("type") not in (*_NORMALIZERS, *_OTHER_NORMALIZERS):
            _type_by_fields(node, _NORMALIZERS)
    for _, node in document.components("decoder"):
        if node.get("type") not in (*_DECODERS, *_OTHER_DECODERS):
            _type_by_fields(node, _DECODERS)
    for _, node in document.components("post_processor"):
        _type_by_fields(node, _PROCESSORS)
        flags = node.get("trim_offsets"), node.get("add_prefix_space")
        if {"sep", "cls"} <= node.keys() and not all(isinstance(flag, bool) for flag in flags):
            node["type"] = "BertProcessing"
    components = (node for section in SECTIONS for _, node in document.components(section))
    for holder in (*components, document.root.get("padding"), document.root.get("truncation")):
        _unwrap_choices(holder)
    model = document.root["model"]
    if "type" not in model and starts_with(model.get("vocab"), b"["):
        model["type"] = "Unigram"
    elif "type" not in model:
        _type_by_fields(model, _MODELS)


def _unwrap_choices(node: object) -> None:
    """The reference reads `{"Left": null}` as `"Left"`."""
    if isinstance(node, dict):
        for key in node.keys() & {"strategy", "direction", "behavior", "prepend_scheme"}:
            if isinstance(node[key], dict) and list(node[key].values()) == [None]:
                (node[key],) = node[key]


def _type_by_fields(node: Json, kinds: dict[str, set[str]]) -> None:
    if kind := next((kind for kind, fields in kinds.items() if fields <= node.keys()), None):
        node["type"] = kind
