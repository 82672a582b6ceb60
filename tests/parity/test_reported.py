"""Small cases from public bug reports."""

import json
import warnings

import pytest

import tokenmill
from tests.support import data
from tokenmill import compat

CASES = [json.loads(line) for line in (data.FIXTURES / "reported.jsonl").read_text("utf-8").splitlines()]


def run(case):
    file = case["tokenizer"]
    with warnings.catch_warnings(action="ignore", category=tokenmill.RepairWarning):
        tok = compat.Tokenizer.from_buffer(
            data.read(file) if isinstance(file, str) else json.dumps(file).encode()
        )
    options = dict(case.get("options", {}))
    if case["call"] == "decode":
        return {"text": tok.decode(case["ids_in"], **options)}
    if case["call"] == "stream":
        stream = compat.DecodeStream(options.get("prompt_ids"), options["skip_special_tokens"])
        return {"pieces": [stream.step(tok, id) for id in case["ids_in"]]}
    if truncation := options.pop("truncation", None):
        tok.enable_truncation(**truncation)
    tok.encode_special_tokens = options.pop("encode_special_tokens", False)
    encoding = tok.encode(case["text"], case.get("pair"), **options)
    return {
        "ids": encoding.ids,
        "offsets": [list(span) for span in encoding.offsets],
        "word_ids": encoding.word_ids,
        "overflowing_ids": [window.ids for window in encoding.overflowing],
        "overflowing_type_ids": [window.type_ids for window in encoding.overflowing],
    }


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    if case["expect"].get("error"):
        with pytest.raises(tokenmill.TokenmillError):
            run(case)
    else:
        result = run(case)
        assert {key: result[key] for key in case["expect"]} == case["expect"]
