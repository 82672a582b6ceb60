"""`train`, `count_words` and `from_alphabet`, as users call them."""

import itertools
import json
import pickle
import random
import re
import warnings
from collections import Counter

import numpy as np
import pytest

import tokenmill
from tests.support import child, data
from tests.support.compare import plain_reference
from tests.support.corpora import GPT2
from tokenmill import ConfigError, TokenmillError, count_words, from_alphabet, train

FIVE = ["<pad>", "<unk>", "<s>", "</s>", "<mask>"]
SPECIAL = {
    "gpt4": ["<|endoftext|>"],
    "gpt2": ["<|endoftext|>"],
    "llama": ["<unk>", "<s>", "</s>"],
    "bert": ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"],
    "unigram": FIVE,
    "words": ["<pad>", "<unk>"],
    "sequences": FIVE,
}
_rng = random.Random(0)
_WORDS = ["".join(_rng.choices("etaoinshrdlu", k=_rng.randint(1, 8))) for _ in range(900)]
TEXTS = [" ".join(_rng.choices(_WORDS, k=30)) for _ in range(200)]
UNSEEN = ["Ünseen 中文 😀\n\ttext  1234", "", "the <s> end<|endoftext|>[SEP]"]
each_preset = pytest.mark.parametrize("preset", SPECIAL)


def assert_reference_agrees(tok, texts):
    reference = plain_reference(tok.to_str())
    assert reference.get_vocab() == tok.get_vocab()
    assert [it.ids for it in reference.encode_batch(texts)] == tok.encode_batch(texts).to_lists()
    assert reference.encode(*texts[:2]).ids == tok.encode(*texts[:2])


@each_preset
def test_a_result_is_ready_to_use(preset, tmp_path):
    tok = train(TEXTS, 450, preset=preset)
    assert sorted(tok.get_vocab().values()) == list(range(450))
    assert [tok.id_to_token(id) for id in range(len(SPECIAL[preset]))] == SPECIAL[preset]
    assert_reference_agrees(tok, TEXTS[:20] + UNSEEN)
    text = " ".join(map(tok.id_to_token, range(9, 20))) if preset == "words" else TEXTS[0]
    assert tok.decode(tok.encode(text)) == text
    assert tok.diagnostics == () or preset == "words"
    tok.save(f"{tmp_path}/out/")
    for again in (tokenmill.load(tmp_path / "out", strict=True), pickle.loads(pickle.dumps(tok))):
        assert (again.to_str(), again._roles) == (tok.to_str(), tok._roles)


@pytest.mark.parametrize("preset", ["gpt4", "gpt2", "llama"])
def test_unseen_text_is_not_lost(preset):
    tok = train([*TEXTS, "<0x41> " * 500], 500, preset=preset)
    for text in (UNSEEN[0], "<0x41>"):
        assert tok.decode(tok.encode(text)) == text


@pytest.mark.parametrize(
    ("preset", "special", "pair", "roles"),
    [
        ("gpt4", None, "e t", {"eos": 0}),
        ("llama", None, "<s> ▁e <s> ▁t", {"unk": 0, "bos": 1, "eos": 2}),
        ("bert", None, "[CLS] e [SEP] t [SEP]", {"pad": 0, "unk": 1, "mask": 4}),
        ("bert", ["<unk>", "</s>"], "e </s> t </s>", {"unk": 0, "eos": 1}),
        ("sequences", None, "<s> e </s> t </s>", {"pad": 0, "unk": 1, "bos": 2, "eos": 3, "mask": 4}),
        ("sequences", ["<x>", "[PAD]"], "e t", {"pad": 1}),
    ],
)
def test_roles_and_templates(preset, special, pair, roles):
    tok = train(TEXTS, 400, preset=preset, special_tokens=special)
    assert tok.tokenize("e", "t", add_special_tokens=True) == pair.split()
    found = {role: getattr(tok, f"{role}_token_id") for role in ("pad", "unk", "bos", "eos", "mask")}
    assert {role: id for role, id in found.items() if id is not None} == roles


@each_preset
def test_the_same_bytes_for_any_threads_order_and_counts(preset):
    expected = train(TEXTS, 450, preset=preset, threads=1).to_str()
    assert train(reversed(TEXTS), 450, preset=preset, threads=3).to_str() == expected
    counts = count_words(TEXTS[70:], preset=preset) + count_words(TEXTS[:70], preset=preset)
    assert train(counts, 450, preset=preset).to_str() == expected


@each_preset
def test_count_words(preset):
    reference = plain_reference(train(TEXTS, 400, preset=preset).to_str())
    texts = TEXTS[:5] + UNSEEN
    between = [part for text in texts for part in re.split("|".join(map(re.escape, SPECIAL[preset])), text)]
    words = filter(
        None, map(reference.normalizer.normalize_str, between) if reference.normalizer else between
    )
    if reference.pre_tokenizer:
        words = [word for text in words for word, _ in reference.pre_tokenizer.pre_tokenize_str(text)]
    found = count_words(texts, preset=preset)
    assert (type(found), found) == (Counter, Counter(words))


def test_every_kind_of_texts():
    pyarrow, expected = data.need("pyarrow"), count_words(TEXTS)
    chunks = [TEXTS[:9], TEXTS[9:]]
    kinds = [tuple(TEXTS), map(str.encode, TEXTS), np.array(TEXTS), pyarrow.chunked_array(chunks), chunks]
    assert all(count_words(texts) == expected for texts in kinds)


def test_a_stream_is_not_held():
    program = "assert tokenmill.count_words(('a' * 99 + ' ') * (1000 + n % 2) for n in range(4000))"
    child.run(program, megabytes=300)


@pytest.mark.parametrize("preset", ["sequences", "bert", "unigram"])
@pytest.mark.parametrize("longest", [1, 2, 3, 5])
@pytest.mark.filterwarnings("ignore:the corpus fills only")
def test_max_token_length_is_the_true_maximum(preset, longest):
    tok = train(TEXTS, 900, preset=preset, max_token_length=longest)
    learned = tok.get_vocab().keys() - SPECIAL[preset]
    assert max(len(token.removeprefix("##")) for token in learned) == longest


@pytest.mark.parametrize(
    "how", [*({"preset": it} for it in SPECIAL), {"like": data.fixture("chatml-bytelevel")}]
)
@pytest.mark.parametrize("more", [[], ["<|qq|>"]])
@pytest.mark.filterwarnings("ignore:the corpus fills only")
def test_nothing_is_learned_from_the_spellings_of_special_tokens(how, more):
    own = SPECIAL.get(how.get("preset"), [])
    how = how | ({"special_tokens": own + more} if more else {})
    marked = [text + "".join(own + more) for text in TEXTS]
    assert count_words(marked, **how) == count_words(TEXTS, **how)
    assert train(marked, 600, **how).to_str() == train(TEXTS, 600, **how).to_str()


@pytest.mark.filterwarnings("ignore:the corpus fills only")
def test_a_run_of_one_letter_makes_no_giant_token_unless_asked():
    for options, longest in [({}, 64), ({"max_token_length": 128}, 128)]:
        assert max(map(len, train(["N" * 4096], 60, preset="sequences", **options).get_vocab())) == longest


@pytest.mark.parametrize("preset", ["sequences", "bert", "unigram", "llama", "gpt4"])
def test_letters_that_the_corpus_lacks_can_be_asked_for(preset):
    tok = train(TEXTS, 400, preset=preset, alphabet="XBZ")
    tokens = plain_reference(tok.to_str().encode()).encode("XeB Z", add_special_tokens=False).tokens
    assert (len(tok), any(token.startswith(("<", "[")) for token in tokens)) == (400, False)


LIKE = [
    *data.REGULAR,
    GPT2,
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "google-t5/t5-small",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "answerdotai/ModernBERT-base",
]


@pytest.mark.parametrize("name", LIKE)
@pytest.mark.filterwarnings("ignore:the corpus fills only")
def test_like(name):
    old = tokenmill.loads(data.read(name))
    new = train(TEXTS, 700, like=old, special_tokens=["<new>"])
    before, after = json.loads(old.to_str()), json.loads(new.to_str())
    assert all(
        before[stage] == after[stage] for stage in ("normalizer", "pre_tokenizer", "decoder", "truncation")
    )
    assert {it["content"] for it in after["added_tokens"]} == {
        "<new>",
        *(it["content"] for it in before["added_tokens"]),
    }
    assert sorted(new.get_vocab().values()) == list(range(len(new)))
    assert new.tokenize("", "", True) == old.tokenize("", "", True)
    assert [new.id_to_token(id) for id in new.encode("", "")] == list(
        map(old.id_to_token, old.encode("", ""))
    )
    assert {role: new.id_to_token(id) for role, id in new._roles.items()} == {
        role: old.id_to_token(id) for role, id in old._roles.items()
    }
    assert_reference_agrees(new, [*TEXTS[:9], TEXTS[9] + "<new>"])


def test_like_keeps_the_chat_template_and_does_not_learn_its_tokens():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    data.hub_file(name)
    old, chat = tokenmill.load(name), [{"role": "user", "content": "hello"}]
    new = train([f"<|im_start|>{text}<|im_end|>" for text in TEXTS], 500, like=name)
    assert new.to_str() == train(TEXTS, 500, like=old).to_str()
    assert new.decode(new.encode_chat([chat], None)[0], False) == old.render_chat(chat)


def test_like_marks_every_byte():
    file = json.loads(train(TEXTS, 300, preset="gpt2").to_str())
    file["model"] |= {"end_of_word_suffix": "</w>", "merges": []}
    tok = train(TEXTS, 600, like=tokenmill.loads(json.dumps(file)))
    assert len(tok.encode("中", on_unknown="error")) == 3


def test_from_alphabet():
    tok = from_alphabet("ACGT", k=3)
    assert (len(tok), tok.mask_token_id) == (5 + 4 + 64, 4)
    assert tok.tokenize("ACGTTNGGATA") == ["ACG", "T", "T", "<unk>", "GGA", "T", "A"]
    assert tok.decode(tok.encode("ACGTTTGA")) == "ACGTTTGA"
    assert_reference_agrees(tok, ["ACGTTNGGATA", "AC<mask>GTAC", "é"])
    letters = from_alphabet(["T", "A"], special_tokens=["[UNK]"])
    assert (letters.get_vocab(), letters.encode("ATX")) == ({"[UNK]": 0, "T": 1, "A": 2}, [2, 1, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("ACA",), "'A' is repeated"),
        (("",), "empty"),
        ((["AC"],), "one character"),
        (("AC", 0), "k must"),
        (("ACGT", 30), "limit"),
    ],
)
def test_a_bad_alphabet(arguments, message):
    with pytest.raises(TokenmillError, match=message):
        from_alphabet(*arguments)


@each_preset
@pytest.mark.parametrize("texts", [[], [""], Counter(), {"a": 0}])
def test_an_empty_corpus(preset, texts):
    with pytest.raises(TokenmillError, match="corpus is empty"):
        train(texts, 500, preset=preset)


@each_preset
def test_a_size_below_the_alphabet(preset):
    # Twelve letters, and the space as each preset has it.
    least = {"gpt4": 257, "gpt2": 257, "llama": 272, "bert": 29, "unigram": 18, "words": 2, "sequences": 18}[
        preset
    ]
    assert len(train(TEXTS, least, preset=preset)) == least
    with pytest.raises(ConfigError, match=f"{least - 1}.*{least}|{least}.*{least - 1}"):
        train(TEXTS, least - 1, preset=preset)


@each_preset
def test_a_corpus_that_cannot_fill_the_size(preset):
    with pytest.warns(UserWarning, match=r"fills only \d+ of the 2,000,000,000") as caught:
        train(["ab ab"], 2 * 10**9, preset=preset)
    assert caught[0].filename == __file__


def never_read():
    raise AssertionError
    yield


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"special_tokens": ["<a>", "<b>", "<a>"]}, ConfigError, "'<a>' is repeated"),
        ({"special_tokens": [""]}, ConfigError, "empty"),
        ({"special_tokens": "<a>"}, TypeError, "not one str"),
        ({"special_tokens": ["\ud800"]}, TokenmillError, "surrogate"),
        ({"preset": "gpt5"}, ConfigError, "one of gpt4"),
        ({"preset": "bert", "like": data.fixture("protein-bpe")}, ConfigError, "not both"),
        ({"preset": "gpt4", "like": data.fixture("protein-bpe")}, ConfigError, "not both"),
        ({"preset": "words", "alphabet": "X"}, ConfigError, "does not apply"),
        ({"alphabet": ["XU"]}, ConfigError, "one character"),
        ({"preset": "words", "special_tokens": []}, ConfigError, "unknown token"),
        ({"preset": "words", "max_token_length": 4}, ConfigError, "does not apply"),
        ({"preset": "unigram", "min_frequency": 2}, ConfigError, "does not apply"),
        ({"max_token_length": 0}, TokenmillError, "max_token_length"),
        ({"min_frequency": -1}, TokenmillError, "min_frequency"),
        ({"threads": 0}, TokenmillError, "threads"),
        ({"vocab_size": 100}, ConfigError, "too small"),
        ({"vocab_size": 1e3}, TypeError, "vocab_size"),
    ],
)
def test_bad_options_are_refused_before_reading(options, error, message):
    with pytest.raises(error, match=message):
        train(never_read(), **{"vocab_size": 500} | options)


@pytest.mark.parametrize("kind", [list, iter])
@pytest.mark.parametrize(
    ("bad", "error"), [(None, TypeError), (b"\xff", TokenmillError), ("\ud800", TokenmillError)]
)
def test_bad_text_is_named_by_its_row(kind, bad, error):
    with pytest.raises(error, match="row 300000"):
        train(kind(["a"] * 300_000 + [bad]), 300)


@pytest.mark.parametrize(
    ("texts", "error", "message"),
    [
        ("one text", TypeError, "not one text"),
        ({"text": ["a"]}, TypeError, "mapping of columns"),
        ({"a": -1}, TokenmillError, "count of 'a'"),
        ({"a": 2**64}, TokenmillError, "count of 'a'"),
        ({"a": 1.5}, TypeError, "count of 'a'"),
        ({1: 1}, TypeError, "not int"),
        ({"a b": 1}, TokenmillError, "same preset"),
    ],
)
def test_what_is_neither_texts_nor_counts(texts, error, message):
    with pytest.raises(error, match=message):
        train(texts, 300)


DNA = """
letters = numpy.random.default_rng(0).choice(numpy.frombuffer(b"ACGT", "u1"), 30_000_000).tobytes()
texts = [letters[at : at + 10_000] for at in range(0, len(letters), 10_000)]
"""


@pytest.mark.parametrize("preset", ["sequences", "unigram"])
def test_ctrl_c_stops_training(preset):
    program = f"""
import signal, time
signal.signal(signal.SIGPROF, signal.default_int_handler)
start = time.process_time()
signal.setitimer(signal.ITIMER_PROF, 0.4)
with pytest.raises(KeyboardInterrupt):
    tokenmill.train(texts, 10**6, preset={preset!r}, threads=1)
assert time.process_time() - start < 1.4
"""
    child.run(DNA + program)


@pytest.mark.parametrize("preset", ["sequences", "unigram"])
def test_running_out_of_memory_raises(preset):
    program = f"""
cap_memory(80)
with pytest.raises(MemoryError):
    tokenmill.train(texts, 10**6, preset={preset!r})
assert len(tokenmill.train(["ACGT"], 9, preset="sequences")) == 9
"""
    child.run(DNA + program)


def test_importing_the_package_does_not_load_the_trainers():
    assert child.run("print([name for name in sys.modules if '_train.' in name])") == "[]\n"


@pytest.mark.parametrize("preset", ["llama", "bert", "unigram", "words", "sequences"])
def test_words_that_were_counted_as_bytes_are_refused(preset):
    words = ["".join(letters) for letters in itertools.permutations("abcde")]
    with pytest.raises(TokenmillError, match="counted for a byte-level model"):
        train(count_words([" ".join(words)]), 300, preset=preset)
    with warnings.catch_warnings(action="ignore"):
        assert train(count_words([*words, "Ġorġ"], preset=preset), 300, preset=preset)
