"""SentencePiece models, against `sentencepiece` itself."""

import io
import pickle
import random
import struct
import warnings

import pytest
import sentencepiece
import tokenizers

import tokenmill
from tests.support import data
from tests.support.texts import awkward

FILES = data.shared_files("tokenizers/other/sentencepiece")
EXTRA = ["▁", "  ", "<s>", "<unk>", "<0x41>", "[INST]", "[REFERENCE_DOC_1]", "-------", "ｶﾞ", "<x y>", "ab"]


def awkward_texts(count):
    rng = random.Random(0)
    return [awkward(rng, EXTRA) for _ in range(count)]


def agree(model, texts):
    tok, oracle = tokenmill.loads(model), sentencepiece.SentencePieceProcessor(model_proto=model)
    rows, rng = oracle.encode(texts, num_threads=1), random.Random(1)
    assert tok.encode_batch(texts).to_lists() == rows
    assert tok.encode_batch(texts[-200:], return_offsets=True).to_lists() == rows[-200:]
    sizes = [min(size, len(oracle)) for size in (5, 300, len(oracle))]
    rows += [[rng.randrange(rng.choice(sizes)) for _ in range(rng.randrange(8))] for _ in range(500)]
    decoded = oracle.decode(rows, num_threads=1)
    assert tok.decode_batch(rows) == decoded
    for row, text in zip(rows[-500:], decoded[-500:], strict=True):
        stream = tok.stream(skip_special_tokens=True)
        assert "".join(stream.step(id) or "" for id in row) + stream.flush() == text
    return tok


@pytest.mark.parametrize("name", FILES)
def test_published_models(name):
    texts = [text for corpus in data.CORPORA for text in data.corpus(corpus, data.scaled(15))]
    # So long that Unigram's sum is rounded coarsely, and brought back to zero.
    agree(data.read(name), [" ".join(texts), *texts, *awkward_texts(data.scaled(500))])


def trained(**options):
    out, lines = io.BytesIO(), [text for text in awkward_texts(300) if "\0" not in text]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=out,
        vocab_size=700,
        hard_vocab_limit=False,
        character_coverage=0.99,
        minloglevel=2,
        num_threads=1,
        **options,
    )
    return out.getvalue()


@pytest.mark.parametrize("model_type", ["unigram", "bpe", "word", "char"])
@pytest.mark.parametrize(
    "options",
    [
        {"user_defined_symbols": ["ab", "▁the", "ｶ"], "control_symbols": ["[INST]"], "pad_id": 3},
        {"treat_whitespace_as_suffix": True, "byte_fallback": True},
        {"add_dummy_prefix": False, "split_by_whitespace": False, "unk_surface": "?"},
        {"remove_extra_whitespaces": False, "allow_whitespace_only_pieces": True, "byte_fallback": True},
        {"normalization_rule_name": "identity", "remove_extra_whitespaces": False},
    ],
    ids=lambda options: next(iter(options)),
)
def test_every_setting(model_type, options):
    agree(trained(model_type=model_type, **options), awkward_texts(600))


def test_a_denormalizer(tmp_path):
    (rules := tmp_path / "rules.tsv").write_text("61 62\t58\n65\t45 45\n")
    agree(trained(denormalization_rule_tsv=str(rules)), awkward_texts(300))


def field(number, value):
    return bytes([number << 3 | 2, len(value)]) + value


def written(pieces, algorithm):
    def piece(text, score, kind):
        return field(1, field(1, text.encode()) + b"\x15" + struct.pack("<f", score) + bytes([0x18, kind]))

    listed = b"".join(piece(*it) for it in [("<unk>", 0, 2), *pieces])
    return listed + field(2, bytes([0x18, algorithm])) + field(3, b"")


@pytest.mark.parametrize("algorithm", [1, 2, 3, 4], ids=["unigram", "bpe", "word", "char"])
def test_ties_unused_pieces_and_missing_characters(algorithm):
    rng = random.Random(algorithm)
    for _ in range(data.scaled(60)):
        words = {"".join(rng.choices("abc▁", k=rng.randint(2, 4))) for _ in range(25)}
        letters, kinds = rng.choice(["abc▁", "abc▁", "ab▁"]), rng.choice([[1], [1, 1, 1, 5, 4]])
        pieces = [(word, -rng.randint(1, 4) / 3, rng.choice(kinds)) for word in sorted(words)]
        extra = rng.choice([[], [], [("d", 0, 3)], [("d", 0, 5)]])
        model = written([(letter, -1.1, 1) for letter in letters] + pieces + extra, algorithm)
        texts = ["".join(rng.choices("aabbc d", k=rng.choice([5, 20, 200]))) for _ in range(40)]
        oracle = sentencepiece.SentencePieceProcessor(model_proto=model)
        assert tokenmill.loads(model).encode_batch(texts).to_lists() == oracle.encode(texts, num_threads=1)


def test_a_pickle_is_exact_and_one_file_is_not():
    texts = awkward_texts(200)
    tok = tokenmill.loads(trained())
    assert (
        pickle.loads(pickle.dumps(tok)).encode_batch(texts).to_lists() == tok.encode_batch(texts).to_lists()
    )
    with pytest.raises(tokenmill.ConfigError, match=r"(?s)breaks ties.*folder.*approximate=True"):
        tok.to_str()
    saved = tokenizers.Tokenizer.from_str(tok.to_str(approximate=True))
    assert saved.encode("the  cat").ids == tok.encode("the  cat")


def test_offsets_point_into_the_text():
    tok, text = tokenmill.loads(data.read("tokenizers/other/sentencepiece/t5.model.xz")), "  ﬁne   day "
    offsets = tok.encode_batch([text], return_offsets=True).offsets
    assert [text[start:end].strip() for start, end in offsets] == ["ﬁne", "day"]


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_damaged_files_load_or_are_refused(model_type):
    model, rng = trained(model_type=model_type), random.Random(2)
    for size in rng.sample(range(len(model) - 100), 20):
        with pytest.raises(tokenmill.ConfigError):
            tokenmill.loads(model[:size])
    loaded = 0
    for _ in range(data.scaled(60)):
        damaged = bytearray(model)
        for _ in range(rng.randint(1, 4)):
            damaged[rng.randrange(rng.choice([10_000, len(model)]))] = rng.randrange(256)
        try:
            with warnings.catch_warnings(action="ignore"):
                tok = tokenmill.loads(damaged)
        except tokenmill.ConfigError:
            continue
        loaded += len(tok.decode_batch(tok.encode_batch(awkward_texts(20), return_offsets=True)))
    assert loaded


@pytest.mark.parametrize("name", ["t5", "mistral-v1", "speech-char"])
def test_what_sentencepiece_refuses_is_refused(name):
    model, rng, refused = data.read(f"tokenizers/other/sentencepiece/{name}.model.xz"), random.Random(name), 0
    for _ in range(data.scaled(30)):
        at = max(0, len(model) - rng.randrange(1, rng.choice([300, 250_000, len(model)])))
        patch = rng.choice([bytes(len(model)), bytes(4096), rng.randbytes(1)])
        damaged = (model[:at] + patch + model[at + len(patch) :])[: len(model)]
        try:
            sentencepiece.SentencePieceProcessor(model_proto=damaged)
        except RuntimeError:
            refused += 1
            with pytest.raises(tokenmill.ConfigError):
                tokenmill.loads(damaged)
    assert refused
