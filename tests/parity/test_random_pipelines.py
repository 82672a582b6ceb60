"""Random files and texts against the reference, with every accelerator and with none.

TOKENMILL_TEST_SCALE=50 runs 100,000 pipelines.
"""

import contextlib
import json
import random

import pytest
import tokenizers

import tokenmill
from tests.support.compare import Panic, assert_same_encoding, assert_streams_to, attempt, fields
from tests.support.data import scaled
from tests.support.pipelines import MATCHING_NOTHING, Generator
from tests.support.tuning import compat_of, random_tuning, tuned

PIPELINES_PER_TEST = 100


@pytest.mark.parametrize("block", range(scaled(20)))
def test_random_pipelines_agree_with_the_reference(block):
    seeds = range(block * PIPELINES_PER_TEST, (block + 1) * PIPELINES_PER_TEST)
    compared = 0
    for seed in seeds:
        try:
            compared += check_pipeline(seed)
        except BaseException as error:
            error.add_note(f"in check_pipeline({seed})")
            raise
    assert compared > 4 * len(seeds)


def check_pipeline(seed):
    """Returns how many texts had a result to compare."""
    rng = random.Random(seed)
    generator = Generator(rng)
    file = generator.file()
    source = json.dumps(file)
    try:
        reference = attempt(lambda: tokenizers.Tokenizer.from_str(source))
    except Panic:
        return 0
    if reference is None:
        return 0
    tok = tuned(tokenmill.loads(source, strict=True), random_tuning(rng))
    if is_departure(reference, file):
        with contextlib.suppress(tokenmill.EncodeError):
            tok.encode_batch([generator.text() for _ in range(8)], return_offsets=True)
        return 0
    ours = compat_of(tok)
    ours.encode_special_tokens = reference.encode_special_tokens = rng.random() < 0.15
    assert ours.get_vocab() == reference.get_vocab()
    added = [token["content"] for token in file["added_tokens"]]
    compared = 0
    for _ in range(8):
        pre_split = rng.random() < 0.15
        texts = [
            [generator.text(added)[:9] for _ in range(3)] if pre_split else generator.text(added)
            for _ in range(rng.choice([1, 1, 1, 2]))
        ]
        if len(texts) == 2 and "truncation" in file:
            # The reference takes cubic memory for the windows of a long pair.
            texts = [text[:25] for text in texts]
        options = {"is_pretokenized": pre_split, "add_special_tokens": rng.random() < 0.7}
        try:
            ids = assert_same_encoding(reference, ours, *texts, **options)
            compared += 1
            check_decoding(reference, tok, ids or [], rng)
        except Panic:
            pass
    with contextlib.suppress(Panic):
        check_batch(reference, ours, [generator.text(added) for _ in range(5)])
    return compared


def is_departure(reference, file):
    """Whether docs/compatibility.md lists something in this file as a departure from the reference."""
    contents = [token["content"] for token in file["added_tokens"] if token["normalized"]]
    spellings = [reference.id_to_token(reference.token_to_id(content)) for content in contents]
    reserved = max(map(reference.num_special_tokens_to_add, (False, True)))
    rewriters = flatten(file["normalizer"])
    rewriters += [
        step for step in flatten(file["pre_tokenizer"]) if step["type"] in ("ByteLevel", "Metaspace")
    ]
    inserts_before_a_rewrite = any(
        stage.get("content") and stage["pattern"].get("Regex") in MATCHING_NOTHING for stage in rewriters[:-1]
    )
    return (
        not all(spellings)
        or len(set(spellings)) < len(spellings)
        or file.get("truncation", {}).get("max_length", reserved) < reserved
        or inserts_before_a_rewrite
    )


def flatten(node):
    if node and node["type"] == "Sequence":
        return [
            leaf for member in node.get("normalizers", node.get("pretokenizers")) for leaf in flatten(member)
        ]
    return [node] if node else []


def check_batch(reference, ours, texts):
    texts = [*texts, (texts[0][:20], texts[1][:20])]
    for method in ("encode_batch", "encode_batch_fast"):
        expected = attempt(lambda method=method: [fields(row) for row in getattr(reference, method)(texts)])
        if expected is not None:
            assert [fields(row) for row in getattr(ours, method)(texts)] == expected, (method, texts)


def check_decoding(reference, tok, ids, rng):
    skip = rng.random() < 0.5
    for row in (ids, [rng.randrange(len(tok) + 2) for _ in range(rng.randint(0, 8))]):
        expected = attempt(lambda row=row: reference.decode(row, skip))
        assert tok.decode(row, skip) == expected, row
        if "\ufffd" not in expected:
            assert_streams_to(tok, row, expected, skip)
