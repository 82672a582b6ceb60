"""Folders of vocabulary files, and text that is hard on them."""

import io
import json
import random

from . import data

_PARTS = [
    *"LAGVXJ*lag.-<>'É中ß😀\u0301\0\t\n\r\x1c\x1f\x85\xa0\u200b\u2028\u3000",
    *[
        " ",
        " ",
        "  ",
        "Hello",
        " world",
        "n't",
        "'S",
        "123",
        "##",
        "</w>",
        "new",
        "<x>",
        "<null_1>",
        "<null_",
    ],
    *["<mask>", "<cls>", "<unk>", "<eos>", "<s>", "</s>", "[MASK]", "[mask]", "[SEP]", "<|endoftext|>"],
]
_SHARED = {
    "bert": {"vocab.txt": "bert-base-uncased.vocab.txt"},
    "esm": {"vocab.txt": "esm2.vocab.txt"},
    "gpt2": {"vocab.json": "gpt2.vocab.json", "merges.txt": "gpt2.merges.txt"},
}


def awkward_texts(count, parts=_PARTS):
    rng = random.Random(0)
    return ["".join(rng.choices(parts, k=rng.randrange(12))) for _ in range(data.scaled(count))]


def shared_vocabulary(name):
    return {file: data.read(f"tokenizers/other/vocab/{it}.xz") for file, it in _SHARED[name].items()}


def write_folder(folder, files, **config):
    """`files` are bytes, text or JSON by name, and `config` is the tokenizer_config.json."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in (files | ({"tokenizer_config.json": config} if config else {})).items():
        content = json.dumps(content) if isinstance(content, dict) else content
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def copy_of(model, folder, without="", **settings):
    """A Hub model's tokenizer files in a folder, less one, and with other settings."""
    files = {name: path.read_bytes() for name, path in data.hub_files(model).items() if name != without}
    return write_folder(folder, files, **json.loads(files.get("tokenizer_config.json", "{}")) | settings)


def sentence_piece(**options):
    """A small model, trained on a page of this project."""
    lines, model = (data.ROOT / "CONTRIBUTING.md").read_text().splitlines(), io.BytesIO()
    data.need("sentencepiece").SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=600,
        hard_vocab_limit=False,
        minloglevel=2,
        **options,
    )
    return model.getvalue()
