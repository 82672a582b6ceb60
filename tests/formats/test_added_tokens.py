"""Tokens that are added to a model get ids of their own, are found anywhere, and decode as spelled."""

import pickle

import pytest
import sentencepiece
import tiktoken
import tokenizers

import tokenmill
from tests.support import data

BYTES = {bytes([byte]): byte for byte in range(256)}


def encoding(special_tokens):
    return tiktoken.Encoding("test", pat_str=r"\w+|\W", mergeable_ranks=BYTES, special_tokens=special_tokens)


def other(name):
    return data.read(f"tokenizers/other/{name}.xz")


def saved(tok):
    return tok.to_str(approximate=True)


@pytest.mark.parametrize("special", [False, True])
@pytest.mark.parametrize("route", ["ranks", "extended", "saved"])
def test_new_tokens_take_no_id_that_is_in_use(route, special):
    old = tokenmill.load(encoding({"<a>": 257, "<b>": 260})).with_tokens(["<c>"])
    old = old.extend(["abc abd abc xyz"], 4) if route == "extended" else old
    old = tokenmill.loads(saved(old)) if route == "saved" else old
    tok, text = old.with_tokens(["<x>", "<y>", "<x>", "<z>"], special), "<a><b><c>abc<x><y><z>"
    vocab, ids = tok.get_vocab(), tok.encode(text)
    assert old.get_vocab().items() <= vocab.items()
    assert len(set(vocab.values())) == len(old) + 3
    assert tok.decode(ids, skip_special_tokens=False) == text
    assert pickle.loads(pickle.dumps(tok)).encode(text) == ids
    assert tokenizers.Tokenizer.from_str(saved(tok)).encode(text).ids == ids


@pytest.mark.parametrize(
    "name",
    [
        "sentencepiece/mistral-v1.model",
        "sentencepiece/t5.model",
        "gguf/llama-spm.gguf",
        "gguf/gpt-2.gguf",
        "tiktoken/p50k_base.tiktoken",
        "tiktoken/tekken_240911.json",
    ],
)
def test_ordinary_tokens_are_found_anywhere_and_decode_as_spelled(name):
    old, tokens = tokenmill.loads(other(name)), ["zzqq", "東京都", "naïveté", "{\n"]
    tok = pickle.loads(pickle.dumps(old.with_tokens(tokens)))
    table = tok.token_bytes()
    for token in tokens:
        text = f"{token}a{token} b {token}"
        ids = tok.encode(text)
        assert ids.count(tok.token_to_id(token)) == 3
        assert (tok.decode(ids), table[tok.token_to_id(token)]) == (text, token.encode())
    ids = old.encode("Plain 🫠 text")
    ids = [ids[0], *(it for id in ids[1:] for it in (old.eos_token_id, id))]
    assert (tok.encode("Plain 🫠 text"), tok.decode(ids)) == (old.encode("Plain 🫠 text"), old.decode(ids))


def test_ordinary_tokens_are_sentencepieces_user_defined_symbols():
    model, text = other("sentencepiece/mistral-v1.model"), "zzqq azzqqb zzqq  c"
    # One more piece, of the type 4: user-defined.
    oracle = sentencepiece.SentencePieceProcessor(model_proto=model + b"\n\x08\n\x04zzqq\x18\x04")
    assert tokenmill.loads(model).with_tokens(["zzqq"]).encode(text) == oracle.encode(text)


def test_special_tokens_of_ranks_decode_as_in_tiktoken():
    oracle = encoding({"<é>": 256, "<Ã©>": 257})
    tok, ids = tokenmill.load(oracle), oracle.encode("é<é>a<Ã©>", allowed_special="all")
    assert tok.decode(ids, skip_special_tokens=False) == oracle.decode(ids)
    assert tok.token_bytes() == [oracle.decode_single_token_bytes(id) for id in range(258)]


def test_special_tokens_of_a_trained_model_decode_as_spelled():
    tok, text = tokenmill.train(["abab"], 258, special_tokens=["<système>"]), "é<système>"
    ids = tok.encode(text)
    assert tokenizers.Tokenizer.from_str(tok.to_str()).decode(ids, skip_special_tokens=False) == text
    assert b"".join(tok.token_bytes()[id] for id in ids) == text.encode()


def test_the_name_of_a_byte_cannot_be_added():
    with pytest.raises(tokenmill.ConfigError, match="'é' cannot be added: it is the name of id 233"):
        tokenmill.load(encoding({})).with_tokens(["é"])


@pytest.mark.parametrize("roles", [{"pad_token": "<p>"}, {"additional_special_tokens": ["<p>"]}])
def test_the_names_of_roles_are_not_added_as_tokens(roles):
    with pytest.raises(TypeError, match="not a mapping of roles"):
        tokenmill.load(encoding({})).with_tokens(roles, special=True)


def test_a_token_that_only_the_config_names_is_not_added_by_saving(tmp_path):
    (tmp_path / "a.model").write_bytes(other("sentencepiece/bpemb-nl.model"))
    (tmp_path / "tokenizer_config.json").write_text('{"pad_token": "<p>"}')
    tok = tokenmill.load(tmp_path / "a.model")
    tok.save(f"{tmp_path}/out/")
    assert len(tokenmill.load(tmp_path / "out")) == len(tok) == len(tokenmill.load(tmp_path)) - 1
