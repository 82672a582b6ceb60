"""The four trainers, held against the reference's."""

import json
import random

import msgspec
import pytest
import tokenizers
from tokenizers import models, pre_tokenizers, trainers

import tokenmill
from tests.support import data
from tokenmill._config import schema
from tokenmill._formats.converted import raw as table
from tokenmill._train.counting import Pipeline
from tokenmill._train.trainers import BpeTrainer, UnigramTrainer, WordLevelTrainer, WordPieceTrainer

pytestmark = pytest.mark.filterwarnings("ignore:the corpus fills only")

EMPTY = schema.BPE(vocab=table({}), merges=table([]))
ROUNDS = 8


def random_texts(rng):
    letters = rng.sample("abcdeé中😀<>", rng.randint(1, 7))
    weights = [rng.random() ** 2 for _ in letters]
    words = ["".join(rng.choices(letters, weights, k=rng.choice([1, 2, 3, 5, 9, 30]))) for _ in range(25)]
    return [" ".join(rng.choices(words, k=rng.randint(1, 8))) for _ in range(rng.randint(1, 12))]


def cases(round):
    for case in range(data.scaled(250)):
        rng = random.Random(f"{round} {case}")
        yield rng, random_texts(rng), rng.sample(["<s>", "a", "ab", "aa", "<>"], rng.randrange(3))


def train_reference(rng, model, trainer, texts):
    """Gives its model, and our count of the same words."""
    reference = tokenizers.Tokenizer(model)
    if rng.random() < 0.8:
        reference.pre_tokenizer = rng.choice([pre_tokenizers.WhitespaceSplit, pre_tokenizers.Metaspace])()
    if rng.random() < 0.2:
        reference.add_tokens([tokenizers.AddedToken("ba", lstrip=rng.random() < 0.5)])
    config = msgspec.json.decode(reference.to_str(), type=schema.Config)
    reference.train_from_iterator(texts, trainer)
    return json.loads(reference.to_str())["model"], Pipeline.of(config, counts_added=True).count(texts, 1)


def merge_options(rng, special):
    ours = {
        "vocab_size": rng.choice([1, 10, 20, 40, 1000]),
        "min_frequency": rng.choice([0, 0, 1, 2, 5]),
        "initial_alphabet": "".join(rng.sample("abz", rng.randrange(3))),
    }
    theirs = ours | {"initial_alphabet": list(ours["initial_alphabet"]), "special_tokens": special}
    return ours | {"first_tokens": special}, theirs | {"show_progress": False}


def in_order(vocab):
    return sorted(vocab, key=vocab.get)


def symbols(vocab, special, prefix, suffix):
    """The tokens before the first that is merged, in the reference's order, which is random if marked."""
    found = in_order(vocab)[: len(special)]
    for token in in_order(vocab)[len(special) :]:
        if len(token.removeprefix(prefix).removesuffix(suffix)) > 1:
            break
        found.append(token)
    return found


def as_json(model):
    return json.loads(msgspec.json.encode(model))


@pytest.mark.parametrize("round", range(ROUNDS))
def test_bpe(round):
    for rng, texts, special in cases(round):
        ours, theirs = merge_options(rng, special)
        if limit := rng.choice([None, None, 1, 2, 3, 4, 7]):
            ours["max_token_length"], theirs["max_token_length"] = max(limit - 1, 2), limit
        prefix, suffix = rng.choice(["", "", "##"]), rng.choice(["", "", "</w>"])
        theirs |= {"continuing_subword_prefix": prefix} if prefix else {}
        theirs |= {"end_of_word_suffix": suffix} if suffix else {}
        theirs |= {"limit_alphabet": rng.randint(1, 6)} if rng.random() < 0.25 else {}
        expected, counts = train_reference(rng, models.BPE(), trainers.BpeTrainer(**theirs), texts)
        if prefix or suffix or "limit_alphabet" in theirs:
            ours["first_tokens"] = symbols(expected["vocab"], special, prefix, suffix)
            # No character is to join those that the reference chose.
            ours |= {"limit_alphabet": 0, "initial_alphabet": ""} if "limit_alphabet" in theirs else {}
        found = BpeTrainer(**ours, prefix=prefix, suffix=suffix).train(counts, EMPTY, 1)
        assert as_json(found) == expected, (texts, theirs)


@pytest.mark.parametrize("limit", range(1, 7))
def test_the_alphabet_keeps_the_initial_and_the_most_frequent(limit):
    texts, rng = ["e" * 5 + "adadadad", "ddcccb"], random.Random(1)
    trainer = trainers.BpeTrainer(limit_alphabet=limit, initial_alphabet=["z"], show_progress=False)
    expected, counts = train_reference(rng, models.BPE(), trainer, texts)
    found = BpeTrainer(vocab_size=30_000, limit_alphabet=limit, initial_alphabet="z").train(counts, EMPTY)
    assert as_json(found) == expected


@pytest.mark.parametrize("round", range(2))
def test_word_piece(round):
    for rng, texts, special in cases(round):
        ours, theirs = merge_options(rng, special)
        expected, counts = train_reference(
            rng, models.WordPiece(), trainers.WordPieceTrainer(**theirs), texts
        )
        ours["first_tokens"] = symbols(expected["vocab"], special, "##", "")
        found = WordPieceTrainer(**ours, prefix="##").train(
            counts, schema.WordPiece("[UNK]", "", 100, table({}))
        )
        assert as_json(found) == expected, (texts, theirs)


@pytest.mark.parametrize("round", range(4))
def test_word_level(round):
    for rng, texts, _ in cases(round):
        special = rng.sample(["<unk>", "<pad>"], rng.randrange(3))
        options = {"vocab_size": rng.choice([2, 5, 12, 1000]), "min_frequency": rng.choice([0, 1, 2, 4])}
        trainer = trainers.WordLevelTrainer(**options, special_tokens=special, show_progress=False)
        expected, counts = train_reference(rng, models.WordLevel(unk_token="<unk>"), trainer, texts)
        found = WordLevelTrainer(**options, first_tokens=special).train(
            counts, schema.WordLevel(table({}), "<unk>")
        )
        assert as_json(found) == expected, (texts, options)


def test_a_word_that_is_special_leaves_no_hole():
    tok = tokenmill.train(["b b b a a c"], 4, preset="words", special_tokens=["<unk>", "a"])
    assert tok.get_vocab() == {"<unk>": 0, "a": 1, "b": 2, "c": 3}


@pytest.mark.parametrize(
    ("preset", "first", "second"), [("sequences", "cd", "ab"), ("words", "cd", "ab"), ("unigram", "c", "a")]
)
def test_counts_beyond_32_bits(preset, first, second):
    # Wrapped at 32 bits, these would rank the other way round.
    tok = tokenmill.train({"ab": 2**40 + 9, "cd": 2**41 + 1}, 20, preset=preset)
    assert tok.token_to_id(first) < tok.token_to_id(second)


@pytest.mark.parametrize("seed", range(data.scaled(12)))
def test_unigram(seed):
    rng = random.Random(seed)
    words = ["".join(rng.choices("etaoinsé中", k=rng.randint(1, 9))) for _ in range(900)]
    texts = [" ".join(rng.choices(words, k=20)) for _ in range(100)]
    options = {
        "vocab_size": rng.choice([60, 200, 2000]),
        "max_piece_length": rng.choice([3, 16]),
        "shrinking_factor": rng.choice([0.5, 0.75, 0.9]),
        "n_sub_iterations": rng.choice([1, 2, 3]),
        "seed_size": rng.choice([300, 10**6]),
    }
    theirs = {
        "special_tokens": ["<unk>"],
        "unk_token": "<unk>",
        "initial_alphabet": ["z"],
        "show_progress": False,
    }
    expected, counts = train_reference(
        rng, models.Unigram(), trainers.UnigramTrainer(**options, **theirs), texts
    )
    trainer = UnigramTrainer(**options, first_tokens=["<unk>"], initial_alphabet="z")
    found, scores = (
        dict(as_json(trainer.train(counts, schema.Unigram(vocab=table([]))))["vocab"]),
        dict(expected["vocab"]),
    )
    assert len(found) == len(scores)
    # The reference's own runs can differ by a piece.
    assert len(scores.keys() - found.keys()) <= max(1, 0.005 * len(scores))
    if found.keys() == scores.keys():
        assert found == pytest.approx(scores, abs=0.002)


def reference_like(ours, trainer, texts):
    """Trains the reference on our pipeline."""
    reference = tokenizers.Tokenizer.from_str(json.dumps(json.loads(ours.to_str()) | {"added_tokens": []}))
    reference.train_from_iterator(texts, trainer)
    return reference


def real(corpus):
    return data.corpus(corpus, data.scaled(120))


@pytest.mark.parametrize(
    ("preset", "corpus"),
    [
        ("gpt4", "code"),
        ("gpt4", "cjk"),
        ("gpt2", "multilingual"),
        ("sequences", "protein"),
        ("llama", "english"),
    ],
)
def test_bpe_on_real_text(preset, corpus):
    ours = tokenmill.train(real(corpus), 3000, preset=preset, special_tokens=["<unk>"])
    special = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256 * (preset == "llama")))]
    alphabet = pre_tokenizers.ByteLevel.alphabet() if "gpt" in preset else []
    trainer = trainers.BpeTrainer(
        vocab_size=3000, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    reference = reference_like(ours, trainer, real(corpus))
    assert json.loads(ours.to_str())["model"] == json.loads(reference.to_str())["model"]


@pytest.mark.parametrize("corpus", ["english", "multilingual"])
def test_word_level_on_real_text(corpus):
    ours = tokenmill.train(real(corpus), 3000, preset="words", min_frequency=2)
    options = {
        "vocab_size": 3000,
        "min_frequency": 2,
        "special_tokens": ["<pad>", "<unk>"],
        "show_progress": False,
    }
    assert (
        ours.get_vocab()
        == reference_like(ours, trainers.WordLevelTrainer(**options), real(corpus)).get_vocab()
    )


def test_word_piece_on_real_text():
    texts, special = real("english"), ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    ours = tokenmill.train(texts, 3000, preset="bert")
    trainer = trainers.WordPieceTrainer(vocab_size=3000, special_tokens=special, show_progress=False)
    expected = reference_like(ours, trainer, texts).get_vocab()
    assert len(expected.keys() & ours.get_vocab()) >= 0.98 * 3000
    counts = Pipeline.of(ours._compiled.config).count(tokenmill.count_words(texts, preset="bert"), None)
    ordered = WordPieceTrainer(
        vocab_size=3000, first_tokens=symbols(expected, special, "##", ""), prefix="##"
    )
    assert as_json(ordered.train(counts, ours._compiled.config.model))["vocab"] == expected


@pytest.mark.parametrize(("corpus", "longest"), [("english", None), ("multilingual", 6)])
def test_unigram_on_real_text(corpus, longest):
    # Fewer documents would not fill the vocabulary.
    documents = data.corpus(corpus, max(120, data.scaled(120)))
    texts, held_out = documents[20:], documents[:20]
    ours = tokenmill.train(texts, 3000, preset="unigram", special_tokens=["<unk>"], max_token_length=longest)
    options = {"special_tokens": ["<unk>"], "unk_token": "<unk>", "max_piece_length": longest or 16}
    reference = reference_like(
        ours, trainers.UnigramTrainer(vocab_size=3000, show_progress=False, **options), texts
    )
    assert len(reference.get_vocab().keys() & ours.get_vocab()) >= 0.995 * 3000
    length = sum(len(it.ids) for it in reference.encode_batch(held_out))
    assert ours.count(held_out).sum() == pytest.approx(length, rel=0.001)
