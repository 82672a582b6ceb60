"""The names and files that the docs take for granted. Each is made only once an example mentions it."""

import base64
import functools
import importlib
import json
import shutil
from pathlib import Path

import tokenmill

ROOT = Path(__file__).parents[2]
TEXTS = [
    f"The mill turns {n} times, and grinds {n * n} sacks. It rests.\n" * (1 + n % 3) for n in range(1200)
]
MESSAGES = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
TEMPLATE = "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>{% endfor %}"
TEMPLATE += "{{ '<s>assistant\n' if add_generation_prompt }}"
BYTES = {bytes([byte]): byte for byte in range(256)}
use = importlib.import_module


@functools.cache
def tok():
    trained = tokenmill.train(TEXTS, 400, special_tokens=["<pad>", "<s>", "</s>", "<mask>"])
    return tokenmill.load(trained, chat_template=TEMPLATE)


@functools.cache
def large():
    """With room to be pruned to any size that the docs name."""
    return tokenmill.train(
        [f"{n:x}".translate({48 + it: 103 + it for it in range(10)}) for n in range(70_000)], 20_000
    )


def tiktoken():
    """Its encodings are downloads, so a small one takes their names."""
    module, specials = use("tiktoken"), {"<|endoftext|>": 256}
    small = module.Encoding("small", pat_str=r"\S+|\s", mergeable_ranks=BYTES, special_tokens=specials)
    module.registry.ENCODINGS.update(dict.fromkeys(["cl100k_base", "o200k_base"], small))
    return module


def shards(folder, format="megatron"):
    source = write(Path(f"source-of-{Path(folder).name}.jsonl"), records())
    tokenmill.corpus.shard(tok(), source, folder, format, eos=True)
    return tokenmill.corpus.open_shards(folder)


def auto_tokenizer():
    return use("transformers").PreTrainedTokenizerFast(
        tokenizer_object=use("tokenizers").Tokenizer.from_str(tok().to_str())
    )


NAMES = {
    "AutoTokenizer": lambda: use("transformers").AutoTokenizer,
    "DataLoader": lambda: use("torch.utils.data").DataLoader,
    "batch": lambda: tok()(TEXTS[:2], return_tensors="pt"),
    "batches": lambda: shards("for-batches").batches(256),
    "data": lambda: shards("for-data"),
    "dataset": lambda: use("datasets").Dataset.from_dict({"text": TEXTS[:9]}),
    "embeddings": lambda: use("numpy").zeros((len(large()), 2)),
    "encoding": lambda: tiktoken().get_encoding("o200k_base"),
    "files": lambda: [write(Path("files.jsonl"), records())],
    "generate": lambda: lambda prompt: ([7, 8], [-0.5, -0.25]),
    "ids": lambda: [7, 8],
    "messages": lambda: list(MESSAGES),
    "rows": lambda: tok().encode_batch(TEXTS[:9]),
    "stream": lambda: tok().stream(),
    "streams": lambda: [tok().stream(), tok().stream()],
    "text": lambda: TEXTS[2],
    "tiktoken": tiktoken,
    "tok": tok,
    "tokenizer": auto_tokenizer,
    "tokenizers": lambda: [tok(), large()],
    **dict.fromkeys(["texts", "books", "code"], lambda: TEXTS),
    **dict.fromkeys(["length", "max_length", "max_tokens", "size"], lambda: 400),
    **dict.fromkeys(["a", "done", "epoch", "i", "rank", "seed", "steps_done"], lambda: 1),
    **dict.fromkeys(["b", "c", "n", "processes"], lambda: 2),
    **{name: functools.partial(use, name) for name in ("copy", "datasets", "pyarrow", "tokenmill")},
}


def records():
    lines = ({"id": str(at), "text": text, "content": text} for at, text in enumerate(TEXTS))
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    codec = {".gz": "gzip", ".zst": "zstandard"}.get(path.suffix)
    path.write_bytes(use(codec).compress(content) if codec else content)
    return path


def _corpus(path):
    write(path, records())


def _corpora(path):
    write(path / "a.jsonl", records())
    write(path / "b.jsonl.gz", records())


def _proteins(path):
    write(path, "".join(f">p{n}\n{'MKVLAG'[n % 6 :] * 9}\n" for n in range(30)).encode())


def _model(path):
    tok().save(f"{path}/")


def _gguf(path):
    gguf = use("tests.support.gguf")
    write(path / "model-Q8_0.gguf", gguf.write(gguf.byte_level()))


# By how an example spells them.
FILES = {
    "tokenizer.json": lambda path: tok().save(path),
    "irregular.json": lambda path: shutil.copy(ROOT / "fixtures/inst-handwritten.json", path),
    "fixtures/": lambda path: shutil.copytree(
        ROOT / "fixtures", path, ignore=shutil.ignore_patterns("stored")
    ),
    "spiece.model": lambda path: write(path, use("tests.support.vocabularies").sentence_piece()),
    "mine.tiktoken": lambda path: write(
        path, b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in BYTES.items())
    ),
    "table.parquet": lambda path: use("pyarrow.parquet").write_table(
        use("pyarrow").table({"text": TEXTS}), path
    ),
    "quantised/": _gguf,
    "pipeline/": lambda path: _model(path / "tokenizer"),
    "chats.jsonl": lambda path: write(path, json.dumps({"messages": MESSAGES}).encode()),
    "ids.jsonl": lambda path: write(path, b"[7, 8]\n"),
    **dict.fromkeys(["my-model/", "tok-8k/", "tok-32k/"], _model),
    **dict.fromkeys(
        ["corpus.jsonl", "corpus.jsonl.gz", "corpus.jsonl.zst", "a.jsonl", "held-out.jsonl"], _corpus
    ),
    **dict.fromkeys(["data/", "data/corpus/", "bucket/"], _corpora),
    **dict.fromkeys(["proteins.fasta.gz", "b.fasta"], _proteins),
}


def fill(names, wanted):
    names.update({name: NAMES[name]() for name in sorted(wanted & NAMES.keys() - names.keys())})
