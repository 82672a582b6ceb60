"""`install()`, each time in a process of its own."""

import pickle

import pytest
import tokenizers

from tests.support import child, data
from tests.support.compare import fields
from tokenmill import compat


def test_it_is_too_late_once_the_real_one_is_imported():
    with pytest.raises(RuntimeError, match="already been imported"):
        compat.install()


def test_it_needs_no_real_one():
    child.run("""
        import importlib.metadata, importlib.util, tokenmill.compat as compat
        sys.path[:] = [path for path in sys.path if "site-packages" not in path]
        compat.install()
        compat.install()
        import tokenizers.pre_tokenizers as pre_tokenizers
        from tokenizers import Tokenizer, __version__
        from tokenizers.decoders import DecodeStream
        from tokenizers.implementations.base_tokenizer import BaseTokenizer
        assert (Tokenizer, DecodeStream) == (compat.Tokenizer, compat.DecodeStream)
        assert pre_tokenizers is compat.pre_tokenizers and importlib.util.find_spec("tokenizers")
        assert importlib.metadata.version("tokenizers") == __version__
    """)


def test_the_references_pickles_open(tmp_path):
    tok = tokenizers.Tokenizer.from_buffer(data.read("abc-template"))
    tok.enable_truncation(5)
    encoding = tok.encode("A B C A B C", "C")
    things = [
        tok, tok.model, tok.pre_tokenizer, tok.post_processor, tokenizers.AddedToken("a", lstrip=True),
        tokenizers.trainers.WordPieceTrainer(vocab_size=7), tokenizers.ByteLevelBPETokenizer(),
        tokenizers.normalizers.Sequence([tokenizers.normalizers.NFC()]),
        tokenizers.pre_tokenizers.Split("a", "isolated"),
    ]  # fmt: skip
    (tmp_path / "things").write_bytes(pickle.dumps((things, encoding)))
    printed = child.run(f"""
        import pickle, tokenmill.compat
        tokenmill.compat.install()
        from tests.support.compare import fields
        things, encoding = pickle.load(open({str(tmp_path / "things")!r}, "rb"))
        assert all(type(it).__module__.startswith("tokenmill") for it in [*things, encoding])
        print(things, fields(encoding))
    """)
    assert printed == f"{things} {fields(encoding)}\n"
