"""Components on their own, and changed while a tokenizer holds them."""

import copy
import inspect
import pickle
import random
from pathlib import Path

import pytest
import tokenizers

from tests.support import data
from tests.support.compare import fields
from tests.support.programs import assert_same, evaluate
from tests.support.texts import awkward
from tokenmill import TokenmillError, compat

VOCAB = {
    token: id for id, token in enumerate(["<unk>", "a", "b", "é", "ab", "##b", "<0xE4>", "<0xB8>", "<0xAD>"])
}
SOURCES = {
    "normalizers": [
        "BertNormalizer()", "BertNormalizer(False, False, True, False)", "NFC()", "NFD()", "NFKC()", "NFKD()",
        "Lowercase()", "StripAccents()", "Nmt()", "ByteLevel()", "Strip(right=False)", "Prepend()",
        "Replace(' ', '▁')", "Replace(Regex(r'\\s+'), ' ')", "Sequence([])",
        "Sequence([normalizers.NFD(), normalizers.Sequence([normalizers.Strip()])])",
    ],
    "pre_tokenizers": [
        "ByteLevel()", "ByteLevel(False, use_regex=False)", "Metaspace()", "Metaspace('_', 'first', False)",
        "Whitespace()", "WhitespaceSplit()", "BertPreTokenizer()", "UnicodeScripts()", "Digits(True)",
        "Split(Regex('a|b'), 'merged_with_next', True)", "Split('.', 'removed')", "Punctuation('contiguous')",
        "CharDelimiterSplit('a')", "FixedLength(2)", "Sequence([])",
        "Sequence([pre_tokenizers.Digits(), pre_tokenizers.Sequence([pre_tokenizers.Metaspace()])])",
    ],
    "decoders": [
        "ByteLevel(add_prefix_space=False)", "WordPiece()", "Metaspace(prepend_scheme='never')",
        "BPEDecoder()",
        "CTC()", "ByteFallback()", "Fuse()", "Strip('a', 1)", "Replace(Regex('a+'), 'b')",
        "Sequence([decoders.Fuse(), decoders.Sequence([decoders.Strip()])])",
    ],
    "processors": [
        "BertProcessing(('s', 1), ('c', 2))", "RobertaProcessing(('s', 1), ('c', 2), False)", "ByteLevel()",
        "TemplateProcessing()", "TemplateProcessing('z $1 a:2', ['$b:3', '$'], [('z', 1), (2, 'a')])",
        "TemplateProcessing(['q'], special_tokens=[{'id': 'q', 'ids': [1, 2], 'tokens': ['x', 'y']}])",
        "Sequence([processors.ByteLevel(trim_offsets=False), processors.TemplateProcessing()])",
    ],
    "models": [
        "BPE()", "BPE(VOCAB, [('a', 'b')], unk_token='<unk>', fuse_unk=True)",
        "BPE(VOCAB, [], unk_token='<unk>', byte_fallback=True)", "WordPiece(VOCAB, unk_token='<unk>')",
        "WordLevel(VOCAB)", "Unigram()", "Unigram([(it, -1.5) for it in VOCAB], 0, True)",
    ],
    "trainers": [
        "BpeTrainer(special_tokens=['a', AddedToken('b', lstrip=True)], initial_alphabet=['xy'])",
        "BpeTrainer(progress_format='json', max_token_length=3)", "WordPieceTrainer(vocab_size=9)",
        "WordLevelTrainer(min_frequency=2)", "UnigramTrainer(unk_token='u', shrinking_factor=0.5)",
    ],
}  # fmt: skip


def settings(component):
    theirs = getattr(
        getattr(tokenizers, type(component).__module__.rpartition(".")[2]), type(component).__name__
    )
    return sorted(
        name for name, it in vars(theirs).items() if inspect.isgetsetdescriptor(it) and name != "pattern"
    )


def uses(component, module):
    rng = random.Random(module)
    texts = ["", "ab é中b", *(awkward(rng, ["a b", "ab"]) for _ in range(30))]
    if module == "normalizers":
        return [component.normalize_str(text) for text in texts]
    if module == "pre_tokenizers":
        return [component.pre_tokenize_str(text) for text in texts]
    if module == "decoders":
        return component.decode(["▁a", "##b", "Ġc</w>", "<0x41>", "|", "aa"])
    if module == "processors":
        return [component.num_special_tokens_to_add(is_pair) for is_pair in (False, True)]
    if module == "models":
        tokens = [[token.as_tuple() for token in component.tokenize(text)] for text in texts[1:] if text]
        return tokens, component.token_to_id("b"), component.id_to_token(3), repr(component.get_trainer())
    return None


@pytest.mark.parametrize(
    ("module", "source"), [(key, it) for key, sources in SOURCES.items() for it in sources]
)
def test_a_component(module, source):
    def program(library):
        made = evaluate(f"{module}.{source}", library, VOCAB=VOCAB)
        for it in (
            (made, copy.deepcopy(made), pickle.loads(pickle.dumps(made)))
            if "Replace" not in source
            else [made]
        ):
            yield type(it).__name__, repr(it), str(it), it.__getstate__()
            yield {name: repr(getattr(it, name)) for name in settings(it)}
            yield uses(it, module)

    assert_same(program)


@pytest.mark.parametrize("module", ["", *SOURCES, "implementations"])
def test_every_public_name_is_there(module):
    theirs, ours = (getattr(library, module, library) for library in (tokenizers, compat))
    classes = {
        name: it for name, it in vars(theirs).items() if inspect.isclass(it) and "tokenizers" in it.__module__
    }
    assert classes
    for name, kind in classes.items():
        assert {it for it in dir(kind) if it[0] != "_"} <= {*dir(getattr(ours, name)), *INSTANCE_FIELDS}, name


# Plain attributes, which only instances have.
INSTANCE_FIELDS = (
    "content", "encode_special_tokens", "id", "lstrip", "normalized", "offsets", "original", "rstrip",
    "single_word", "special", "value",
)  # fmt: skip

CHANGES = [
    "tok.normalizer[0].lowercase = False",
    "held.lowercase = True",
    "tok.normalizer[1] = normalizers.Replace('b', 'a')",
    "tok.pre_tokenizer.prepend_scheme = 'never'",
    "tok.model.fuse_unk = True",
    "tok.model.unk_token = 'b'",
    "tok.post_processor.cls = ('c', 7)",
    "tok.decoder.cleanup = False; tok.decoder.prefix = 'a'",
    "tok.add_special_tokens(['Q '])",
    "tok.encode_special_tokens = True",
    "tok.encode_special_tokens = False",
    "tok.enable_truncation(4)",
    "tok.no_truncation(); tok.enable_padding(length=30)",
    "tok.no_padding()",
    "tok.post_processor = processors.TemplateProcessing('$A:1')",
    "tok.post_processor.single = '$A $A'",
    "tok.normalizer = None",
]


def test_changes_hold_from_the_next_call_in_every_tokenizer_that_shares_the_component():
    def program(library):
        tok = library.Tokenizer(library.models.BPE(VOCAB, [("a", "b")], unk_token="<unk>"))
        held = library.normalizers.BertNormalizer()
        tok.normalizer = library.normalizers.Sequence([held, library.normalizers.Strip()])
        tok.pre_tokenizer, tok.decoder = library.pre_tokenizers.Metaspace(), library.decoders.WordPiece()
        tok.post_processor = library.processors.BertProcessing(("s", 1), ("c", 2))
        sharing = library.Tokenizer(tok.model)
        sharing.normalizer, apart = held, copy.copy(tok)
        for change in ["pass", *CHANGES]:
            exec(change, vars(library) | {"tok": tok, "held": held})
            # The reference would answer from its cache.
            tok.model._clear_cache()
            # A second call is answered by the core alone.
            for it in (tok, tok, sharing, sharing, apart):
                yield change, fields(it.encode("AB ab xyQ é")), it.decode([1, 5, 4])

    assert_same(program)


def test_a_change_compiles_only_its_part():
    tok = compat.Tokenizer.from_buffer(data.read("chatml-bytelevel"))
    before = tok._current().parts
    tok.pre_tokenizer = compat.pre_tokenizers.Whitespace()
    assert [new is old for new, old in zip(tok._current().parts, before, strict=True)] == [
        False,
        True,
        True,
        True,
    ]


@pytest.mark.parametrize("source", SOURCES["models"])
def test_a_models_own_files(source, tmp_path):
    def program(library):
        model = evaluate(f"models.{source}", library, VOCAB=VOCAB)
        paths = model.save(str(tmp_path), "my")
        yield paths, [Path(path).read_bytes() for path in paths]
        if hasattr(model, "from_file"):
            yield model.read_file(*paths), repr(model.from_file(*paths)), repr(type(model)(*paths))

    assert_same(program)


def test_strings():
    def program(library):
        string = library.NormalizedString(" Héllo  ﬁ ")
        library.normalizers.NFD().normalize(string)
        for step in ("nfkc()", "lstrip()", "uppercase()", "prepend('a')", "append('b ')", "strip()",
                     "replace(Regex(' +'), '_')", "filter(str.isalpha)", "map(str.lower)",
                     "clear()"):  # fmt: skip
            evaluate(f"string.{step}", library, string=string)
            yield str(string), string.original
        words = library.PreTokenizedString("é1 b2")
        for step in (
            library.pre_tokenizers.Whitespace(),
            library.pre_tokenizers.Digits(),
            library.pre_tokenizers.ByteLevel(),
        ):
            step.pre_tokenize(words)
            yield (
                words.get_splits(),
                words.get_splits("original", "byte"),
                words.get_splits("normalized", "byte"),
            )

    assert_same(program)


FAULTS = [
    "tok.decode([-1])", "tok.decode([2**32])", "tok.decode([1.0])", "tok.decode('a')", "tok.decode(None)",
    "tok.decode_batch([[-1]])", "tok.id_to_token(-1)", "tok.token_to_id(1)",
    "tok.encode('\\ud800')", "tok.encode('A', '\\ud800')", "tok.encode_batch(['\\ud800'])",
    "tok.encode(b'a')",
    "tok.encode(None)", "tok.encode_batch([None])", "tok.encode_batch([('a', None)])", "tok.encode_batch(3)",
    "tok.encode([1], is_pretokenized=True)", "tok.enable_padding(direction='x')",
    "tok.enable_padding(pad_id=-1)",
    "tok.enable_padding(pad_id=None)", "tok.enable_truncation(-1)", "tok.enable_truncation(3, strategy='x')",
    "tok.add_tokens([1])", "tok.add_tokens(['\\ud800'])", "tok.train_from_iterator([1])", "Tokenizer(None)",
    "tok.train_from_iterator([], trainers.UnigramTrainer())", "tok.train(['missing'])",
    "tok.post_process('a')",
    "setattr(tok, 'padding', None)", "setattr(tok, 'model', None)", "setattr(tok.model, 'other', 1)",
    "setattr(tok, 'normalizer', decoders.Fuse())", "tok.encode('A').token_to_chars(-1)",
    "tok.encode('A').pad(-1)", "decoders.DecodeStream().step(tok, -1)", "decoders.DecodeStream([-1])",
    "Tokenizer.from_buffer(b'x')", "Regex('(')", "AddedToken(1)", "normalizers.Normalizer()",
    "normalizers.Strip(1)", "normalizers.Precompiled(b'x')", "normalizers.Sequence([3])",
    "normalizers.NFC().normalize_str(1)", "pre_tokenizers.Sequence([])[0]", "pre_tokenizers.FixedLength(-1)",
    "pre_tokenizers.Split('a', 'Removed')", "pre_tokenizers.Metaspace('ab')", "decoders.Fuse().decode([1])",
    "pre_tokenizers.Metaspace(prepend_scheme='x')", "processors.TemplateProcessing(pair='$A')",
    "processors.TemplateProcessing('a:b')", "processors.TemplateProcessing(3)", "models.BPE({'a': 0})",
    "models.BPE({'a': 0}, [('a', 'b')])", "models.BPE({'a': 'b'}, [])", "models.WordPiece({'a': -1})",
    "models.WordLevel(['a'])", "models.BPE(dropout=2)", "models.Unigram([('a', 0)], 3)",
    "models.Unigram({'a': 0})",
    "models.Unigram(None, 0)", "trainers.BpeTrainer(vocab_size=-1)", "trainers.BpeTrainer(100)",
]  # fmt: skip


@pytest.mark.parametrize("source", FAULTS)
def test_errors_have_the_references_types(source):
    def raised(library):
        tok = library.Tokenizer.from_buffer(data.read("abc-template"))
        with pytest.raises(Exception) as caught:  # noqa: PT011
            evaluate(source, library, tok=tok)
        return caught.type

    assert issubclass(raised(compat), raised(tokenizers))


@pytest.mark.parametrize(
    "source", ["tok.decode([-1])", "tok.encode('\\ud800')", "DecodeStream().step(tok, -1)"]
)
def test_those_errors_are_ours_too(source):
    with pytest.raises(TokenmillError):
        evaluate(source, compat, tok=compat.Tokenizer.from_buffer(data.read("abc-template")))


def test_what_is_left_out_says_so():
    for family in (
        compat.normalizers.Normalizer,
        compat.pre_tokenizers.PreTokenizer,
        compat.decoders.Decoder,
    ):
        with pytest.raises(NotImplementedError, match="written in Python"):
            family.custom(object())
    tok = compat.Tokenizer(compat.models.Unigram())
    tok.encode("a")
    tok.model.alpha = 0.5
    with pytest.raises(NotImplementedError, match="cannot sample"):
        tok.encode("a")
    with pytest.warns(UserWarning, match="unknown option 'size'"):
        compat.trainers.BpeTrainer(size=3)
