"""A Tekken file, against `mistral-common` itself."""

import random

import tokenmill
from tests.support import data
from tests.support.texts import awkward


def test_ids_and_text(tmp_path):
    tekken = data.need("mistral_common.tokens.tokenizers.tekken")
    (path := tmp_path / "tekken.json").write_bytes(
        data.read("tokenizers/other/tiktoken/tekken_240911.json.xz")
    )
    tok, oracle, rng = tokenmill.load(path), tekken.Tekkenizer.from_file(path), random.Random(0)
    texts = [text for corpus in data.CORPORA for text in data.corpus(corpus, 20)]
    texts += [awkward(rng, ["<s>", "[INST]", "<SPECIAL_99>"]) for _ in range(500)]
    rows = [oracle.encode(text, bos=False, eos=False) for text in texts]
    assert tok.encode_batch(texts).to_lists() == rows
    rows += [[rng.randrange(900, 1300) for _ in range(8)] for _ in range(500)]
    assert tok.decode_batch(rows) == list(map(oracle.decode, rows))
    assert (tok.bos_token_id, tok.eos_token_id, len(tok)) == (oracle.bos_id, oracle.eos_id, oracle.n_words)
