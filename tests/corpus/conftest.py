import pytest
import tokenizers

import tokenmill
from tokenmill import corpus


@pytest.fixture(scope="module")
def bytewise():
    """Gives every text ids of its own."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({c: id for id, c in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    return tokenizer


@pytest.fixture(scope="module")
def texts_of(bytewise):
    tok = tokenmill.load(bytewise)

    def texts_of(files, **options):
        rows = [row for batch in corpus.encode(tok, files, **options) for row in batch.to_lists()]
        return bytewise.decode_batch(rows)

    return texts_of
