"""A BPE model's merges, as Python objects."""

from .._config import schema

# Left, right and result.
Merge = tuple[str, str, str]


def read_merges(model: schema.BPE) -> list[Merge]:
    """By rank."""
    # The reference cuts as many bytes as the prefix has, whether or not they are the prefix.
    cut = len((model.continuing_subword_prefix or "").encode())
    return [
        (left, right, left + (right.encode()[cut:].decode() if cut else right))
        for left, right in model.pairs()
    ]
