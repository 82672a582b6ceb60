"""Training through the reference's interface, and the ready-made pipelines."""

import json
import random
import textwrap
from pathlib import Path

import pytest
import tokenizers

from tests.support import data
from tests.support.compare import fields
from tests.support.programs import assert_same, evaluate
from tokenmill import EncodeError, compat

TEXTS = [*Path(textwrap.__file__).read_text("utf-8").splitlines(), "é中文 <s>"]
SAMPLE = "The tokenizer's text, with <s> and ids"


@pytest.mark.parametrize(
    ("model", "trainer"),
    [
        ("BPE()", "None"),
        ("BPE(unk_token='<u>')", "trainers.BpeTrainer(vocab_size=200, special_tokens=['<u>', '<s>', '<u>'])"),
        ("BPE()", "trainers.BpeTrainer(max_token_length=4, min_frequency=3, continuing_subword_prefix='')"),
        (
            "BPE()",
            "trainers.BpeTrainer(special_tokens=[AddedToken('<s>', lstrip=True)], initial_alphabet=['€x'])",
        ),
        ("WordLevel()", "trainers.WordLevelTrainer(vocab_size=50, special_tokens=['<unk>'])"),
    ],
)
def test_the_same_file_comes_out(model, trainer, tmp_path):
    (tmp_path / "a.txt").write_bytes("\ufeffa\rb\r\n".encode() + "\n".join(TEXTS).encode())

    def program(library):
        for source in ("iterator", "batches", "files", "nothing"):
            held = evaluate(f"models.{model}", library)
            tok, made = library.Tokenizer(held), evaluate(trainer, library)
            tok.normalizer, tok.pre_tokenizer = library.normalizers.NFD(), library.pre_tokenizers.Metaspace()
            if source == "files":
                tok.train([str(tmp_path / "a.txt")] * 2, made)
            else:
                texts = {"iterator": iter(TEXTS), "batches": [tuple(TEXTS), TEXTS, "a"], "nothing": []}[
                    source
                ]
                tok.train_from_iterator(texts, made)
            yield tok.to_str(), held.__getstate__(), fields(tok.encode(SAMPLE))

    assert_same(program)


@pytest.mark.parametrize(
    "name",
    [
        "BertWordPieceTokenizer", "ByteLevelBPETokenizer", "CharBPETokenizer", "SentencePieceBPETokenizer",
        "SentencePieceUnigramTokenizer",
    ],
)  # fmt: skip
def test_a_ready_made_pipeline(name, tmp_path):
    def trained(library):
        tok = getattr(library, name)()
        untrained = repr(tok), tok.to_str()
        tok.train_from_iterator(TEXTS, 300, show_progress=False, length=len(TEXTS))
        file = json.loads(tok.to_str())
        file["model"].pop("merges", None)
        return tok, set(dict(file["model"].pop("vocab"))), (untrained, file)

    (reference, expected, their_rest), (_, found, our_rest) = trained(tokenizers), trained(compat)
    assert our_rest == their_rest
    # The reference breaks ties between marked symbols at random.
    assert len(found) == len(expected) <= len(found & expected) / 0.9

    def reloaded(library):
        kind = getattr(library, name)
        tok = kind.from_file(*reference.save_model(str(tmp_path)), **options)
        tok.enable_padding("left", 8)
        yield repr(tok), tok.to_str(), fields(tok.encode(SAMPLE, "pair")), tok.decode(tok.encode(SAMPLE).ids)

    if hasattr(reference, "from_file"):
        options = {"add_prefix_space": False} if "Sentence" in name else {"lowercase": True}
        assert_same(reloaded)


def test_parity_aware_training():
    def language(rng):
        letters = rng.sample("abcdefé中", rng.randint(3, 5))
        words = ["".join(rng.choices(letters, k=rng.randint(1, 7))) for _ in range(12)]
        return [" ".join(rng.choices(words, k=9)) for _ in range(rng.randint(1, 4))]

    def program(library):
        for seed in range(data.scaled(300)):
            rng = random.Random(seed)
            count, is_window = rng.randint(1, 3), rng.random() < 0.4
            trainer = library.trainers.ParityBpeTrainer(
                # With a window, the reference can hang once a language has run dry.
                num_merges=8 if is_window else rng.choice([3, 15, 200]),
                variant="window" if is_window else "base",
                window_size=4,
                alpha=rng.choice([1.0, 1.5]),
                min_frequency=0 if is_window else rng.choice([0, 3]),
                global_merges=rng.choice([0, 4]),
                total_symbols=rng.random() < 0.3,
                special_tokens=rng.choice([None, ["<s>"]]),
                initial_alphabet=rng.choice([None, ["z"]]),
                max_token_length=None if is_window else rng.choice([None, 2, 5]),
                ratio=rng.choice([None, [rng.uniform(1, 2) for _ in range(count)]]),
                show_progress=False,
            )
            tok = library.Tokenizer(library.models.WordLevel())
            tok.pre_tokenizer = library.pre_tokenizers.Whitespace()
            training, held_out = ([language(rng) for _ in range(count)] for _ in range(2))
            trainer.train_from_iterator(tok, training, rng.choice([None, held_out]))
            yield tok.to_str()

    assert_same(program)


def test_parity_aware_training_ends_when_languages_run_dry():
    tok = compat.Tokenizer(compat.models.BPE())
    trainer = compat.trainers.ParityBpeTrainer(variant="window", window_size=2, alpha=0.1)
    trainer.train_from_iterator(tok, [["abcdefghij"], ["xy"], ["klmnopq"]])
    assert [len(tok.encode(word)) for word in ("abcdefghij", "xy", "klmnopq")] == [1, 1, 1]


def test_tokens_added_before_training_get_ids_of_their_own():
    tok = compat.Tokenizer(compat.models.BPE())
    tok.add_tokens(["<new>"])
    tok.train_from_iterator(["abc"])
    assert tok.get_vocab() == tokenizers.Tokenizer.from_str(tok.to_str()).get_vocab()
    assert sorted(tok.get_vocab().values()) == list(range(tok.get_vocab_size()))


def test_a_file_that_is_not_utf8_is_named_and_changes_nothing(tmp_path):
    (tmp_path / "bad.txt").write_bytes(b"a\n\xff")
    tok = compat.Tokenizer.from_buffer(data.read("abc-template"))
    before = tok.to_str()
    with pytest.raises(EncodeError, match=r"bad\.txt: it is not UTF-8"):
        tok.train([tmp_path / "bad.txt"])
    assert tok.to_str() == before
