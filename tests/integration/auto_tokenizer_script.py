"""Pickles what AutoTokenizer gives. Usage: python THIS {reference,drop-in} FOLDER MODEL..."""

import copy
import json
import pickle
import sys
from pathlib import Path

library, folder, *models = sys.argv[1:]
if library == "drop-in":
    import tokenmill.compat

    tokenmill.compat.install()

from transformers import AutoTokenizer  # noqa: E402

TEXTS = ["Héllo wörld, newtoken ------- annnnn [SEP] </s> 12345 中文.", "", "  It's <extra> two\nlines  "]
CORPUS = Path(json.__file__).read_text().splitlines()


def calls(tok):
    batch = tok(TEXTS, padding=True, return_offsets_mapping=True, return_special_tokens_mask=True)
    windows = tok(
        ["A question?"] * 2, [TEXTS[0], TEXTS[2]], truncation="only_second", max_length=16, stride=2,
        return_overflowing_tokens=True, return_offsets_mapping=True,
    )  # fmt: skip
    words = tok(TEXTS[0].split(), is_split_into_words=True)
    return [
        batch.data, windows.data, words.data, words.word_ids(), batch.word_ids(0), batch.char_to_token(0, 7),
        [windows.sequence_ids(row) for row in range(len(windows["input_ids"]))], tok.tokenize(TEXTS[0]),
        tok.batch_decode(batch["input_ids"]), tok.batch_decode(batch["input_ids"], skip_special_tokens=True),
        tok.convert_tokens_to_string(batch.tokens(0)), pickle.loads(pickle.dumps(batch)).tokens(2),
        tok(TEXTS[0], split_special_tokens=True).data, len(tok), tok.all_special_ids,
        repr(tok.added_tokens_decoder),
    ]  # fmt: skip


def observe(model):
    tok, saved = AutoTokenizer.from_pretrained(model), Path(folder, model)
    tok.pad_token = tok.pad_token or tok.eos_token
    yield "loaded", (type(tok).__name__, calls(tok))
    tok.add_tokens(["newtoken"])
    tok.add_special_tokens({"extra_special_tokens": ["<extra>"]})
    yield "added", calls(tok)
    yield "copied", calls(copy.deepcopy(tok))
    yield "pickled", calls(pickle.loads(pickle.dumps(tok)))
    tok.save_pretrained(saved)
    yield "saved", {path.name: path.read_bytes() for path in saved.iterdir()}
    yield "loaded again", calls(AutoTokenizer.from_pretrained(saved))
    trained = tok.train_new_from_iterator([CORPUS], len(tok.added_tokens_decoder) + 400)
    kind = type(trained.backend_tokenizer.model).__name__
    yield "vocabulary", set(trained.get_vocab())
    # The reference's other trainers number their tokens differently from run to run.
    yield "trained", calls(trained) if kind == "BPE" else (kind, trained.all_special_tokens, len(trained))


seen = {model: dict(observe(model)) for model in models}
is_real = [
    name
    for name, it in sys.modules.items()
    if name.startswith("tokenizers") and "tokenmill" not in it.__name__
]
Path(folder, "seen").write_bytes(pickle.dumps((seen, bool(is_real))))
