"""The same tokenizer with other accelerators, caches and task sizes."""

import pytest
from msgspec.structs import replace

from tokenmill import compat
from tokenmill._engine.compile import compile_config
from tokenmill._engine.plan import ACCELERATORS, Tuning

PLAIN = Tuning(disabled=ACCELERATORS)


def random_tuning(rng):
    disabled = rng.choice([(), (), (), ACCELERATORS, tuple(rng.sample(ACCELERATORS, rng.randint(1, 3)))])
    disabled += Tuning.from_environment().disabled
    return Tuning(disabled, cache_entries=rng.choice([4, 64, 1 << 12]), task_bytes=rng.choice([64, 1 << 15]))


def tuned(tok, tuning):
    compiled = compile_config(tok._compiled.config, tuning=tuning)
    return tok._create(replace(tok._bundle, compiled=compiled, origin=None))


def compat_of(tok):
    """The drop-in interface over this very engine."""
    return compat.Tokenizer.__new__(compat.Tokenizer)._hold(tok._compiled)


def is_on(tok, accelerator):
    return {name: active for name, active, _ in tok._engine.verdicts()}[accelerator]


def needs(*accelerators):
    if set(accelerators) & set(Tuning.from_environment().disabled):
        pytest.skip("TOKENMILL_DISABLE has switched it off")
