"""Past a limit, a quick and clear refusal; below it, no more memory than the job needs."""

import json

import pytest

import tokenmill
from tests.support import child, data
from tests.support.compare import plain_reference
from tests.support.pipelines import WORD_PATTERNS

ABC = 'tok = tokenmill.load(data.fixture("abc-template"))\n'


def split_file(pattern):
    return {
        "pre_tokenizer": {
            "type": "Split",
            "pattern": {"Regex": pattern},
            "behavior": "Isolated",
            "invert": False,
        },
        "model": {"type": "BPE", "vocab": {" ": 0, "a": 1, "  ": 2}, "merges": [[" ", " "]]},
    }


def refuses(error, message, call, *, setup=ABC, megabytes=200):
    child.run(
        f"{setup}\nwith pytest.raises({error}, match={message!r}):\n    {call}",
        megabytes=megabytes,
        seconds=30,
    )


def test_a_file_over_256_mib(tmp_path):
    with open(tmp_path / "tokenizer.json", "wb") as file:
        file.truncate(2**28 + 1)
    refuses("tokenmill.ConfigError", "256 MiB", f"tokenmill.load({str(tmp_path)!r})", megabytes=50)
    refuses("tokenmill.ConfigError", "256 MiB", "tokenmill.loads(bytes(2**28 + 1))", megabytes=400)


def nested(depth):
    normalizer = '{"type": "Sequence", "normalizers": [' * depth + "]}" * depth
    return f'{{"normalizer": {normalizer}, "model": {{"type": "BPE", "vocab": {{"a": 0}}, "merges": []}}}}'


def test_nesting_deeper_than_64():
    assert tokenmill.loads(nested(31)).encode("a") == plain_reference(nested(31)).encode("a").ids
    for depth in (32, 10**6):
        with pytest.raises(tokenmill.ConfigError, match="deeper than the limit of 64"):
            tokenmill.loads(nested(depth))


@pytest.mark.parametrize("depth", [100, 500, 900, 10**6])
def test_nesting_inside_a_table(depth):
    with pytest.raises(tokenmill.ConfigError, match=r"64|merges"):
        tokenmill.loads(nested(1).replace('"merges": []', f'"merges": {"[" * depth}{"]" * depth}'))


def test_a_text_over_1_gib():
    refuses("tokenmill.EncodeError", "row 1.*1 GiB", "tok([b'A', bytes(2**30 + 1)])", megabytes=1300)


@pytest.mark.parametrize(
    "call",
    [
        "tok(['A'] * 3, padding='max_length', max_length=2**30)",
        "tok(['A'], pad_to_multiple_of=2**62)",
        "tok('A ' * 200_000, max_length=100_002, stride=99_999, return_overflowing_tokens=True)",
        "tok('A ' * 100_000, 'B ' * 100_000, max_length=5, return_overflowing_tokens=True)",
    ],
)
def test_more_than_2_to_the_31_cells(call):
    refuses("tokenmill.EncodeError", r"2\^31 cells", call)


def test_a_pattern_that_backtracks_without_end():
    setup = f"tok = tokenmill.loads({json.dumps(split_file(r'(a|aa)+(?<!a)b$'))!r})"
    refuses("tokenmill.EncodeError", "row 0.*backtracks", "tok.encode_batch(['a' * 200 + ' b'])", setup=setup)


@pytest.mark.parametrize(
    "call",
    [
        "tok(['A'], padding='max_length', max_length=2**30)",
        "tok.encode_batch(['A ' * 500_000] * 1000, threads=1)",
        "tok.encode_batch(['A ' * 500_000] * 1000, threads=2)",
        "tok.encode_batch(['A ' * 500_000] * 100, return_offsets=True)",
        "tok.encode('A ' * 40_000_000)",
    ],
)
def test_an_output_that_does_not_fit_is_a_memory_error(call):
    child.run(f"{ABC}with pytest.raises(MemoryError):\n    {call}\nassert tok.encode('A')", megabytes=250)


@pytest.mark.parametrize("largest", [4_000_000_000, 2**32 - 1])
def test_a_huge_id_takes_little_memory(largest):
    vocab = {"a": largest, "b": 1, "ab": largest - 1}
    source = json.dumps({"model": {"type": "BPE", "vocab": vocab, "merges": ["a b"]}})
    ids = plain_reference(source).encode("abaab").ids
    program = f"""
        tok = tokenmill.loads(tokenmill.loads({source!r}).to_str())
        for _ in range(2):
            assert tok.encode("abaab") == tok("abaab")["input_ids"][0].tolist() == {ids}
        assert tok.decode({ids}) == {plain_reference(source).decode(ids)!r}
    """
    child.run(program, megabytes=50)


def test_eleven_million_spaces_under_the_llama_3_pattern():
    source = json.dumps(split_file(WORD_PATTERNS["llama3"]))
    # The reference fails at this length, so the expected ids extend those of a shorter run.
    short = plain_reference(source).encode(" " * 10 + "a").ids
    assert tokenmill.loads(source).encode(" " * 11_000_000 + "a") == short[:1] * 5_499_995 + short


def test_a_truncated_pair_of_long_texts_builds_no_overflow():
    reference = plain_reference(data.read("abc-template"))
    reference.enable_truncation(16)
    ids = reference.encode("A " * 20, "B " * 20).ids
    call = "tok('A ' * 10**6, 'B ' * 10**6, max_length=16)['input_ids'].tolist()"
    child.run(f"{ABC}assert {call} == [{ids}]", megabytes=150)
