"""What copies of an accelerated tokenizer share, as servers keep one for each thread."""

import copy
import gc
import pickle
import weakref

import pytest

import tokenmill
from tests.support.data import fixture, need
from tokenmill._neighbours.transformers.mirror import Mirror

TEXT = "Hello newtoken"


def plain():
    return need("transformers").TokenizersBackend(tokenizer_file=str(fixture("chatml-bytelevel")))


def engine(tokenizer):
    return Mirror.of(tokenizer.backend_tokenizer).current().engine


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_copies_share_an_engine_until_one_changes(duplicate):
    first, expected = tokenmill.accelerate(plain()), plain()
    first(TEXT, truncation=True, max_length=2)
    second = duplicate(first)
    assert engine(second) is engine(first)
    assert second(TEXT) == expected(TEXT)
    second.add_tokens(["newtoken"])
    assert first(TEXT) == expected(TEXT)
    expected.add_tokens(["newtoken"])
    assert duplicate(second)(TEXT) == second(TEXT) == expected(TEXT) != first(TEXT)


def test_the_engine_ends_with_its_last_tokenizer():
    tokenizer = plain()
    tokenizer.add_tokens(["only here"])
    alive = weakref.ref(Mirror.of(tokenmill.accelerate(tokenizer).backend_tokenizer)._shared)
    del tokenizer
    gc.collect()
    assert alive() is None


def test_a_class_decides_how_it_is_copied():
    class Reloading(type(plain())):
        def __reduce__(self):
            return plain, ()

    tokenizer = plain()
    tokenizer.__class__ = Reloading
    twin = copy.copy(tokenmill.accelerate(tokenizer))
    assert type(twin) is type(plain())
    assert isinstance(twin(TEXT).encodings[0], tokenmill.compat.Encoding)
