"""Format 2.0, which tokenizers 1.0 writes, mapped back to 1.0."""

from .document import SECTIONS, Document, Json
from .patterns import GPT2

_GPT2_SPLIT = {"type": "Split", "pattern": {"Regex": GPT2}, "behavior": "Isolated", "invert": False}


def downgrade(document: Document) -> None:
    root = document.root
    root["version"] = "1.0"
    roles = root.pop("role_to_token", None)
    for role, token in roles.items() if isinstance(roles, dict) else ():
        if isinstance(token, str):
            document.role_tokens[role.removesuffix("_token") + "_token"] = token
    for section in SECTIONS:
        for _, node in document.components(section):
            pattern = node.get("pattern")
            if isinstance(pattern, dict) and isinstance(pattern.get("Regex"), dict):
                pattern["Regex"] = pattern["Regex"].get("pattern")
            if node.get("type") == "Split":
                node.update({"behavior": "Isolated", "invert": False} | node)
            if node.get("type") == "TemplateProcessing":
                _name_template_pieces(document, node)
    root["pre_tokenizer"] = _pre_tokenizer(document)


def _pre_tokenizer(document: Document) -> object:
    root = document.root
    own, piece = root.get("pre_tokenizer"), root.pop("piece_normalizer", None)
    members = own.get("pretokenizers") if isinstance(own, dict) and own.get("type") == "Sequence" else None
    steps = list(members) if isinstance(members, list) else [] if own is None else [own]
    if root["model"].pop("byte_level", False):
        use_regex = steps[-1:] == [_GPT2_SPLIT]
        del steps[len(steps) - use_regex :]
        adds_prefix = not steps and piece == {"type": "PrefixSpace"}
        piece = None if adds_prefix else piece
        flags = {"add_prefix_space": adds_prefix, "trim_offsets": False, "use_regex": use_regex}
        steps.append({"type": "ByteLevel", **flags})
    match piece:
        case None:
            pass
        case {"type": "PrefixSpace"}:
            steps.insert(0, _metaspace(" ", "always", split=False))
        case {"type": "Metaspace", "replacement": marker}:
            at_marker = {"pattern": {"String": marker}, "behavior": "MergedWithNext"}
            split = steps[:1] == [_GPT2_SPLIT | at_marker]
            steps[:split] = [_metaspace(marker, piece.get("prepend", "always"), split=split)]
            if piece.get("whitespace_match") == "any_unicode":
                steps.insert(0, {"type": "WhitespaceSplit"})
        case _:
            document.faults.append("piece_normalizer: expected PrefixSpace or Metaspace")
    return {"type": "Sequence", "pretokenizers": steps} if len(steps) > 1 else next(iter(steps), None)


def _metaspace(marker: object, scheme: object, *, split: bool) -> Json:
    return {"type": "Metaspace", "replacement": marker, "prepend_scheme": scheme, "split": split}


def _name_template_pieces(document: Document, template: Json) -> None:
    """Format 2.0 gives only the ids of a template's tokens."""
    spellings = {str(token.get("id")): token.get("content") for token in document.added_tokens()}
    special_tokens: Json = {}
    template["special_tokens"] = special_tokens

    def spell(id: object) -> str:
        if str(id) not in spellings:
            spellings.update({str(id): token for token, id in document.vocab().items()} | spellings)
        return str(spellings.setdefault(str(id), f"<{id}>"))

    def convert(piece: object) -> object:
        match piece:
            case {"seq": which, **rest}:
                return {"Sequence": {"id": which, "type_id": rest.get("type_id", 0)}}
            case {"ids": list(ids), **rest}:
                tokens = [spell(id) for id in ids]
                name = " ".join(tokens)
                while (
                    special_tokens.setdefault(name, {"id": name, "ids": ids, "tokens": tokens})["ids"] != ids
                ):
                    name += "'"
                return {"SpecialToken": {"id": name, "type_id": rest.get("type_id", 0)}}
        return piece

    for kind in ("single", "pair"):
        if isinstance(template.get(kind), list):
            template[kind] = [convert(piece) for piece in template[kind]]
