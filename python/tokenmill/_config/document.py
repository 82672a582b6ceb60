"""A tokenizer.json as plain dicts and lists, while it is still being upgraded and repaired."""

from collections.abc import Iterator
from typing import Any

import msgspec

Json = dict[str, Any]

# Each section that holds a component, with the key under which its sequences list their members.
SECTIONS = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "post_processor": "processors",
    "decoder": "decoders",
}
# A key of the model, where other readers pass over it. It is saved if spellings would suggest other roles.
ROLES = "role_to_token"


class Document(msgspec.Struct):
    # The model's `vocab` and `merges` are still `msgspec.Raw`.
    root: Json
    repairs: list[str] = msgspec.field(default_factory=list)
    faults: list[str] = msgspec.field(default_factory=list)
    # Format 2.0 can name the tokens of roles.
    role_tokens: dict[str, str] = msgspec.field(default_factory=dict)

    def saved_roles(self) -> dict[str, str]:
        """An empty token stands for none."""
        roles = self.root["model"].get(ROLES)
        return (
            {role: it for role, it in roles.items() if isinstance(it, str)} if isinstance(roles, dict) else {}
        )

    def components(self, section: str) -> Iterator[tuple[str, Json]]:
        """Every component of a section with its path, a sequence before its members."""

        def walk(path: str, node: object) -> Iterator[tuple[str, Json]]:
            if isinstance(node, dict):
                yield path, node
                members = node.get(SECTIONS[section]) if node.get("type") == "Sequence" else None
                for index, member in enumerate(members if isinstance(members, list) else ()):
                    yield from walk(f"{path}.{SECTIONS[section]}[{index}]", member)

        return walk(section, self.root.get(section))

    def added_tokens(self) -> list[Json]:
        tokens = self.root.get("added_tokens")
        return [token for token in tokens if isinstance(token, dict)] if isinstance(tokens, list) else []

    def vocab(self) -> dict[str, Any]:
        """The model's ids by token, or nothing if the table is faulty. Slow: only for unusual files."""
        try:
            table = msgspec.json.decode(self.root["model"].get("vocab", b"{}"))
            return table if isinstance(table, dict) else {row[0]: id for id, row in enumerate(table)}
        except (msgspec.MsgspecError, UnicodeError, RecursionError, TypeError, LookupError):
            return {}


def starts_with(table: object, prefix: bytes) -> bool:
    return isinstance(table, msgspec.Raw) and memoryview(table)[: len(prefix)] == prefix
