"""An accelerated tokenizer against a plain one of the same model."""

import copy
import functools
import gc
import json
import pickle
import random
import warnings
import weakref

import numpy as np
import pytest
import tokenizers

import tokenmill
from tests.support.chats import MODEL as SMOL
from tests.support.chats import TEMPLATES, chat
from tests.support.compare import fields
from tests.support.data import corpus, hub_file, need, scaled
from tests.support.texts import awkward
from tokenmill import compat

BERT, GPT2, T5 = "google-bert/bert-base-uncased", "openai-community/gpt2", "google-t5/t5-small"
MODELS = [
    BERT,
    GPT2,
    T5,
    SMOL,
    "FacebookAI/roberta-base",
    "openai/whisper-tiny",
    "answerdotai/ModernBERT-base",
]
# Long enough to be worth the engine for every model.
TEXT = "Héllo wörld, newtoken ------- annnnn [SEP] </s> 12345 中文. " * 30

pytestmark = pytest.mark.filterwarnings("error:tokenmill")


@functools.cache
def _loaded(name):
    hub_file(name)
    return need("transformers").AutoTokenizer.from_pretrained(name)


def fresh(name):
    hub_file(name)
    tokenizer = need("transformers").AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer


def both(name):
    return fresh(name), tokenmill.accelerate(fresh(name))


def outcome(call):
    try:
        batch = call()
    except Exception as error:
        return type(error), str(error)
    data = [
        (key, type(it), str(getattr(it, "dtype", "")), [(np.asarray(row).dtype, row.tolist()) for row in it])
        if hasattr(it, "dtype")
        else (key, it)
        for key, it in batch.items()
    ]
    return type(batch), data, batch.n_sequences, [fields(encoding) for encoding in batch.encodings]


def assert_same(plain, fast, *args, **options):
    assert outcome(lambda: fast(*args, **options)) == outcome(lambda: plain(*args, **options)), options


def assert_ours_and_same(plain, fast):
    assert isinstance(fast(TEXT).encodings[0], compat.Encoding)
    assert_same(plain, fast, [TEXT, "a"], padding=True)


@pytest.mark.parametrize("name", MODELS)
def test_random_calls(name):
    plain, fast = both(name)
    assert_ours_and_same(plain, fast)
    rng, compared = random.Random(name), 0
    choices = {
        "add_special_tokens": [False],
        "padding": [True, "max_length"],
        "padding_side": ["left"],
        "pad_to_multiple_of": [8],
        "truncation": [True, "only_first", "only_second"],
        "max_length": [64, 96],
        "stride": [3],
        "return_tensors": ["np", "pt"],
        "return_token_type_ids": [True, False],
        "return_attention_mask": [False],
        "return_special_tokens_mask": [True],
        "return_offsets_mapping": [True],
        "return_length": [True],
        "split_special_tokens": [True],
    }
    for _ in range(scaled(60)):
        options = {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.35}
        texts = [awkward(rng, plain.all_special_tokens[:4]) + rng.choice(corpus("english", 9))[:1300]]
        texts += [awkward(rng) for _ in range(rng.randint(0, 2))]
        sides = [texts, [awkward(rng, most=4) for _ in texts]][: rng.randint(1, 2)]
        if rng.random() < 0.2:
            sides = [[text.split() for text in side] for side in sides]
            options["is_split_into_words"] = True
        if rng.random() < 0.25:
            sides = [side[0] for side in sides]
        if rng.random() < 0.2:
            options["return_overflowing_tokens"] = True
        plain.truncation_side = fast.truncation_side = rng.choice(["left", "right"])
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`max_length` is ignored")
            try:
                assert_same(plain, fast, *sides, **options)
                compared += 1
            except BaseException as error:
                if type(error).__name__ != "PanicException":
                    raise
        assert fast.backend_tokenizer.padding == plain.backend_tokenizer.padding
    assert compared > scaled(50)


def test_it_is_the_same_object_and_others_are_untouched():
    tokenizer = fresh(BERT)
    kind, backend = type(tokenizer), tokenizer.backend_tokenizer
    assert tokenmill.accelerate(tokenmill.accelerate(tokenizer)) is tokenizer
    assert (type(tokenizer), tokenizer.backend_tokenizer) == (kind, backend)
    assert isinstance(fresh(BERT)("a").encodings[0], tokenizers.Encoding)
    assert tokenizers.decoders.DecodeStream().step(backend, backend.token_to_id("hello")) == "hello"
    with pytest.raises(TypeError, match="expected a transformers tokenizer"):
        tokenmill.accelerate(backend)
    alive = weakref.ref(tokenizer)
    del tokenizer
    gc.collect()
    assert alive() is None


def test_other_methods_and_bad_input():
    plain, fast = both(BERT)
    assert fast.tokenize(TEXT) == plain.tokenize(TEXT)
    assert fast.encode(TEXT, "b", max_length=9, truncation=True) == plain.encode(
        TEXT, "b", max_length=9, truncation=True
    )
    for arguments in [
        ("a", ""),
        (["a"], [""]),
        ([("a", "b")],),
        ([],),
        (["a", None],),
        (["a"], ["b", "c"]),
        ("\ud800",),
        (["a", b"b"],),
    ]:
        assert_same(plain, fast, *arguments)
    assert_same(plain, fast, ["a b"], text_target=["c d e"], return_tensors="pt")
    texts = ["Hello unbelievable world", "b"]
    ours, theirs = fast(texts, padding=True), plain(texts, padding=True)
    texts[0] = "changed before the encodings are read"
    for method, arguments in [
        ("word_ids", [1]),
        ("char_to_token", [0, 8]),
        ("word_to_chars", [0, 1]),
        ("tokens", [0]),
    ]:
        assert getattr(ours, method)(*arguments) == getattr(theirs, method)(*arguments)
    revived = pickle.loads(pickle.dumps(ours))
    assert revived == theirs
    assert list(map(fields, revived.encodings)) == list(map(fields, theirs.encodings))


def test_a_long_text_is_reported_as_before():
    plain, fast = both(BERT)
    for text in ("a", "a " * 600):
        plain(text), fast(text)
        assert fast.deprecation_warnings == plain.deprecation_warnings
    assert fast.deprecation_warnings


def _fewer_merges(tokenizer):
    model = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    merges = [tuple(pair) for pair in model["merges"][:100]]
    old = tokenizer.backend_tokenizer.model
    affixes = {key: getattr(old, key) for key in ("continuing_subword_prefix", "end_of_word_suffix")}
    tokenizer.backend_tokenizer.model = tokenizers.models.BPE(model["vocab"], merges, **affixes)


def _setting(path, value):
    *owners, name = ["backend_tokenizer", *path.split(".")]
    return lambda tokenizer: setattr(functools.reduce(getattr, owners, tokenizer), name, value)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        (BERT, lambda it: it.add_tokens(["newtoken"])),
        (BERT, lambda it: it.add_special_tokens({"pad_token": "newtoken"})),
        (BERT, lambda it: it.backend_tokenizer.add_tokens(["ann"])),
        (BERT, lambda it: setattr(it, "_tokenizer", copy.deepcopy(_loaded(GPT2).backend_tokenizer))),
        (BERT, _setting("normalizer", None)),
        (BERT, _setting("normalizer.lowercase", False)),
        (BERT, _setting("pre_tokenizer", tokenizers.pre_tokenizers.WhitespaceSplit())),
        (BERT, _setting("post_processor", tokenizers.processors.BertProcessing(("a", 1), ("b", 2)))),
        (BERT, _setting("model.max_input_chars_per_word", 4)),
        (GPT2, _setting("pre_tokenizer.add_prefix_space", True)),
        (GPT2, lambda it: setattr(it, "add_bos_token", True)),
        (GPT2, _fewer_merges),
        (T5, _setting("normalizer", tokenizers.normalizers.Lowercase())),
    ],
)
def test_later_changes_are_followed(name, change):
    plain, fast = both(name)
    before = fast(TEXT)["input_ids"]
    change(plain), change(fast)
    assert plain(TEXT)["input_ids"] != before
    assert_ours_and_same(plain, fast)


def test_what_it_cannot_run_goes_to_the_original_with_one_warning():
    class Halves:
        def pre_tokenize(self, text):
            text.split(lambda _, piece: [piece[:2], piece[2:]])

    plain, fast = both(BERT)
    stock = plain.backend_tokenizer.pre_tokenizer
    for tokenizer in (plain, fast):
        tokenizer.backend_tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.PreTokenizer.custom(Halves())
    with pytest.warns(UserWarning, match="written in Python") as caught:
        results = [fast("hello")["input_ids"] for _ in range(3)]
    assert len(caught) == 1
    assert results == [plain("hello")["input_ids"]] * 3
    plain.backend_tokenizer.pre_tokenizer = fast.backend_tokenizer.pre_tokenizer = stock
    assert_ours_and_same(plain, fast)


def test_so_do_calls_that_only_the_original_accepts():
    plain, fast = both(BERT)
    with pytest.warns(UserWarning, match="special tokens alone"):
        assert_same(plain, fast, "hello there", truncation=True, max_length=1)
    with pytest.warns(UserWarning, match="ByT5Tokenizer"):
        assert tokenmill.accelerate(need("transformers").ByT5Tokenizer())("a")["input_ids"] == [100, 1]


def test_so_does_a_model_that_samples():
    fast = tokenmill.accelerate(fresh(T5))
    fast.backend_tokenizer.model.alpha = 0.1
    with pytest.warns(UserWarning, match="samples"):
        assert fast(TEXT)["input_ids"] != fast(TEXT)["input_ids"]


def test_a_class_with_its_own_encoding_keeps_it():
    class Shouting(type(_loaded(GPT2))):
        def _encode_plus(self, text, **options):
            return super()._encode_plus(text.upper(), **options)

    batch = tokenmill.accelerate(Shouting.from_pretrained(GPT2))("hello")
    assert batch["input_ids"] == _loaded(GPT2)("HELLO")["input_ids"]
    assert isinstance(batch.encodings[0], compat.Encoding)


@pytest.mark.parametrize("name", [BERT, T5])
@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_copies_are_accelerated_and_their_own(name, duplicate):
    plain, fast = both(name)
    plain_twin, fast_twin = duplicate(plain), duplicate(fast)
    for twin in (plain_twin, fast_twin):
        twin.padding_side = "left"
        twin.add_tokens(["newtoken"])
    assert_ours_and_same(plain_twin, fast_twin)
    assert_ours_and_same(plain, fast)


def test_save_pretrained_writes_the_same_files(tmp_path):
    for label, tokenizer in zip("ab", both(SMOL), strict=True):
        tokenizer(["a"], padding=True)
        tokenizer.save_pretrained(tmp_path / label)
    plain, fast = ({file.name: file.read_bytes() for file in (tmp_path / label).iterdir()} for label in "ab")
    assert "tokenizer.json" in plain
    assert fast == plain


def test_chat_templates():
    plain, fast = both(SMOL)
    conversations = [chat("Hi", "Hello <|im_end|>"), chat("a", "b", "c", "d")]
    for options in [
        {"padding": True, "return_tensors": "np"},
        {"chat_template": TEMPLATES["generation tags"][0], "return_assistant_tokens_mask": True},
        {"sanitize_control_tokens": True},
    ]:
        ours, theirs = (it.apply_chat_template(conversations, **options) for it in (fast, plain))
        assert {key: list(map(list, it)) for key, it in ours.items()} == {
            key: list(map(list, it)) for key, it in theirs.items()
        }


def test_collators():
    transformers = need("transformers")

    def collate(tokenizer):
        features = [tokenizer(text[:200]) for text in corpus("english", 4)]
        masking = transformers.DataCollatorForLanguageModeling(tokenizer, seed=1)
        batches = transformers.DataCollatorWithPadding(tokenizer)(features), masking(features)
        return [{key: it.tolist() for key, it in batch.items()} for batch in batches]

    plain, fast = map(collate, both(BERT))
    assert fast == plain


@pytest.mark.parametrize(
    ("task", "model", "options"),
    [
        ("token-classification", "dslim/bert-base-NER", {"aggregation_strategy": "first", "stride": 4}),
        ("text-generation", "distilbert/distilgpt2", {"max_new_tokens": 3, "do_sample": False}),
    ],
)
def test_pipelines(task, model, options):
    hub_file(GPT2)
    pipeline = need("transformers").pipeline(task, model, device="cpu", **options)
    pipeline.tokenizer.model_max_length = 16
    text = "The river Rhine flows from Switzerland through Germany to Rotterdam in the Netherlands."
    expected = pipeline(text)
    tokenmill.accelerate(pipeline.tokenizer)
    assert expected
    assert pipeline(text) == expected
    assert isinstance(pipeline.tokenizer(text).encodings[0], compat.Encoding)
