"""Drives each unsafe part of the bindings once, for valgrind to watch. Run by `make memcheck`."""

import gc

import pyarrow as pa

import tokenmill
from tests.support.data import fixture

tok = tokenmill.load(fixture("chatml-bytelevel"))
texts = [text * count for text in ("hi there ", "é", "中 hi", "😀") for count in (0, 1, 7, 64, 3000)]
expected = [tok.encode(text) for text in texts]
columns = [texts, [text.encode() for text in texts], pa.chunked_array([texts[:3], texts[3:]])]
columns += [pa.array(["", *texts], kind)[1:] for kind in (pa.string(), pa.large_string(), pa.string_view())]
for column in [*columns, pa.array(texts).dictionary_encode()]:
    rows = tok.encode_batch(column, return_offsets=True, threads=2)
    assert rows.to_lists() == pa.array(rows).to_pylist() == expected
assert tok.decode_batch(expected) == tok.decode_batch(rows)

kept = tok(texts, return_word_ids=True, threads=2)["input_ids"][-1]
del tok, rows
gc.collect()
assert kept.tolist()[: len(expected[-1])] == expected[-1]
