"""The methods that change an encoding, and `post_process`."""

import random

import pytest
import tokenizers

from tests.support import data
from tests.support.compare import Panic, attempt, fields
from tests.support.programs import assert_same, evaluate
from tokenmill import EncodeError, compat

PROCESSORS = [
    "None",
    "processors.BertProcessing(('s', 1), ('c', 2))",
    "processors.RobertaProcessing(('s', 1), ('c', 2))",
    "processors.ByteLevel(add_prefix_space=False)",
    "processors.TemplateProcessing('c $A:2', 'c $B s:1 $A:3', [('s', 1), ('c', 2)])",
    "processors.Sequence([processors.ByteLevel(), processors.TemplateProcessing('c $A', None, [('c', 2)])])",
]


def bare(library):
    tok = library.Tokenizer.from_buffer(data.read("chatml-bytelevel"))
    tok.no_padding()
    tok.no_truncation()
    tok.post_processor = None
    return tok


def text(rng):
    return " ".join(rng.choices(["Hello", "you", "", "are"], k=rng.randrange(4)))


def test_changing_an_encoding():
    def program(library):
        tok, rng = bare(library), random.Random(0)
        tok.post_processor = evaluate(PROCESSORS[1], library)
        yield fields(library.Encoding())
        for _ in range(data.scaled(300)):
            encoding, side = (
                tok.encode(text(rng), rng.choice([None, text(rng)])),
                rng.choice(["left", "right"]),
            )
            for step in rng.sample(["truncate", "pad", "label", "merge"], 3):
                if step == "truncate":
                    encoding.truncate(length := rng.randrange(8), rng.randrange(length or 1), side)
                elif step == "pad":
                    encoding.pad(rng.randrange(12), direction=side, pad_id=5, pad_type_id=2, pad_token="_")
                elif step == "label":
                    encoding.set_sequence_id(rng.randrange(2))
                else:
                    other = tok.encode(text(rng))
                    other.truncate(3)
                    encoding = library.Encoding.merge([encoding, other], rng.random() < 0.5)
                yield (
                    step,
                    fields(encoding),
                    len(encoding),
                    encoding.char_to_token(2),
                    encoding.word_to_chars(1),
                )

    assert_same(program)


@pytest.mark.parametrize("processor", PROCESSORS)
def test_post_process(processor):
    def run(library, tok, seed):
        rng = random.Random(seed)
        encodings = [plain[library].encode(text(rng)) for _ in range(rng.randint(1, 2))]
        if rng.random() < 0.2:
            encodings[0].pad(7)
        tok.no_padding()
        tok.no_truncation()
        side, add = rng.choice(["left", "right"]), rng.random() < 0.7
        if rng.random() < 0.7:
            strategy = rng.choice(["longest_first", "longest_first", "only_first", "only_second"])
            tok.enable_truncation(
                rng.randint(4, 12), stride=rng.randrange(2), strategy=strategy, direction=side
            )
        if rng.random() < 0.4:
            tok.enable_padding(direction=side, length=rng.choice([None, 14]), pad_to_multiple_of=4)
        calls = [tok.post_process, *([tok.post_processor.process] if tok.post_processor else [])]
        return [fields(call(*encodings, add_special_tokens=add)) for call in calls]

    plain = {library: bare(library) for library in (tokenizers, compat)}
    reference, ours, compared = bare(tokenizers), bare(compat), 0
    reference.post_processor, ours.post_processor = (
        evaluate(processor, tokenizers),
        evaluate(processor, compat),
    )
    for seed in range(data.scaled(200)):
        try:
            expected = attempt(lambda: run(tokenizers, reference, seed))  # noqa: B023
        except Panic:
            expected = None
        if expected is None:
            with pytest.raises(EncodeError):
                run(compat, ours, seed)
        else:
            assert run(compat, ours, seed) == expected, seed
            compared += 1
    assert compared > data.scaled(100)


def test_all_other_fields_of_a_batch_cost_one_pass(monkeypatch):
    passes, compute = [], compat._lazy.LazyFields.compute
    monkeypatch.setattr(compat._lazy.LazyFields, "compute", lambda *args: passes.append(1) or compute(*args))
    batch = bare(compat).encode_batch(["Hello you", ("are", "you")])
    assert all(it.ids and it.type_ids and it.attention_mask and len(it) and it.n_sequences for it in batch)
    assert not passes
    assert all(map(fields, batch))
    assert len(passes) == 1
