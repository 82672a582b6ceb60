"""Repairs to hand-written templates."""

from collections.abc import Callable

from .document import Document, Json
from .repair import ADDED_TOKEN_FLAGS

# The ids and tokens of a text, under a document's other settings.
Encode = Callable[[Document, str], tuple[list[int], list[str]]]


def repair_templates(document: Document, encode: Encode) -> None:
    for path, node in document.components("post_processor"):
        if node.get("type") == "TemplateProcessing" and isinstance(node.get("single"), list):
            _Repair(document, node, encode, path).run()


def _text(which: str, type_id: object) -> Json:
    return {"Sequence": {"id": which, "type_id": type_id}}


class _Repair:
    def __init__(self, document: Document, template: Json, encode: Encode, path: str) -> None:
        self.document, self.template, self.encode, self.path = document, template, encode, path
        self.changes: dict[str, None] = {}
        self.literals: set[str] = set()

    def run(self) -> None:
        template = self.template
        if template.get("special_tokens") is None:
            self.changes["took the missing special_tokens as none"] = None
            template["special_tokens"] = {}
        if not isinstance(template["special_tokens"], dict):
            return
        for kind in ("single", "pair"):
            if isinstance(template.get(kind), list):
                texts = ["B", "A"]
                template[kind] = [self._piece(piece, texts) for piece in template[kind]]
        entries = {k: v for k, v in template["special_tokens"].items() if isinstance(v, dict)}
        for name, entry in entries.items():
            self._entry(name, entry)
        # The reference takes an empty pair template, so that alone is no reason to repair.
        if template.get("pair") is None or (self.changes and template["pair"] == []):
            self.changes["took the missing pair template as $A $B:1"] = None
            template["pair"] = [_text("A", 0), _text("B", 1)]
        if self.changes:
            self._add_special_tokens([name for name in entries if name not in self.literals])
        for name, entry in entries.items():
            if entry["ids"] is None:
                entry["ids"], entry["tokens"] = self.encode(self.document, name)
        self.document.repairs += [f"{self.path}: {change}" for change in self.changes]

    def _piece(self, piece: object, texts: list[str]) -> object:
        if not isinstance(piece, dict):
            return piece
        entries = self.template["special_tokens"]
        match piece:
            case {"type": "SpecialToken", "id": str(name)}:
                entries.setdefault(name, {key: piece[key] for key in ("id", "ids", "tokens") if key in piece})
            case {"type": "Sequence", "text": str(name)}:
                if name not in entries:
                    self.literals.add(name)
                    entries[name] = {"id": name, "ids": None, "tokens": []}
            case {"type": "Sequence", "id": "A" | "B"} | {"type": "Feature"} if texts:
                self.changes["read pieces that are tagged with type"] = None
                which = texts.pop()
                which = piece.get("id", which) if piece["type"] == "Sequence" else which
                return _text(which, piece.get("type_id", int(which == "B")))
            case {"Sequence": dict(inner)} | {"SpecialToken": dict(inner)} if "type_id" not in inner:
                self.changes["took a missing type_id as 0"] = None
                inner["type_id"] = 0
                return piece
            case _:
                return piece
        self.changes["read pieces that are tagged with type"] = None
        return {"SpecialToken": {"id": name, "type_id": piece.get("type_id", 0)}}

    def _entry(self, name: str, entry: Json) -> None:
        if isinstance(entry.get("ids"), int):
            self.changes["read a scalar ids as a list"] = None
            entry["ids"] = [entry["ids"]]
        if name not in self.literals and any(entry.get(key) is None for key in ("id", "ids", "tokens")):
            self.changes[f"completed the special token {name!r} from its name"] = None
            entry.update({"id": name, "ids": None, "tokens": [name]} | entry)

    def _add_special_tokens(self, names: list[str]) -> None:
        added = self.document.root.setdefault("added_tokens", [])
        known = [token.get("content") for token in self.document.added_tokens()]
        vocab = self.document.vocab()
        for name in names:
            entry = self.template["special_tokens"][name]
            is_one_token = name in vocab or entry["tokens"] == [name]
            if name not in known and is_one_token and isinstance(added, list):
                self.changes[f"made {name!r} a special added token"] = None
                added.append(
                    {"id": vocab.get(name, 0), "content": name, **ADDED_TOKEN_FLAGS, "special": True}
                )
