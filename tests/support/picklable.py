"""One of each thing that a user may pickle.

A release wrote each fixtures/stored/everything-*.pkl by running this file in an empty folder.
"""

import json
import pickle
import shutil
import sys
from pathlib import Path

import tokenmill
from tokenmill import compat, corpus, errors

FIXTURES = Path(__file__).parents[2] / "fixtures"
TEXTS = ["MKV", "A<m>C", "mk"]


def things():
    """By name. It writes files into the working folder."""
    for module in (tokenmill, errors, compat, corpus):
        members = ((f"{module.__name__}:{name}", getattr(module, name)) for name in module.__all__)
        yield from (it for it in members if callable(it[1]))
    file, other = (shutil.copy(FIXTURES / f"protein-{it}.json", ".") for it in ("wordlevel", "bpe"))
    tok, drop_in = tokenmill.load(file, mask_token="<m>"), compat.Tokenizer.from_file(file)
    yield from {
        "tokenizer": tok,
        "method": tok.encode_batch,
        "rows": tok.encode_batch(TEXTS, return_offsets=True),
        "batch": tok(TEXTS),
        "diagnostics": tok.diagnostics,
        "collator": tok.collator("text", causal=True, return_tensors="np"),
        "mapper": tok.mapper("text"),
        "drop-in": drop_in,
        "encoding": drop_in.encode(TEXTS[0]),
        "error": tokenmill.EncodeError("row 0"),
    }.items()
    Path("corpus.jsonl").write_text("".join(json.dumps({"text": it}) + "\n" for it in TEXTS) + "{\n")
    yield "counts", corpus.count(tok, "corpus.jsonl", skip_bad=True)
    yield "report", corpus.inspect(tok, "corpus.jsonl", skip_bad=True)
    yield "manifest", corpus.shard(tok, "corpus.jsonl", "shards", "megatron", skip_bad=True)
    # The first release has no more.
    if hasattr(corpus, "compare"):
        yield "comparison", corpus.compare([tok, other], "corpus.jsonl", skip_bad=True)
        yield (
            "components",
            (drop_in.model, drop_in.pre_tokenizer, drop_in.post_processor, drop_in.model.get_trainer()),
        )
        yield "batches", corpus.open_shards("shards").batches(64)


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(pickle.dumps({name: pickle.dumps(it) for name, it in things()}))
