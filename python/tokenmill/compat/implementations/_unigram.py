"""SentencePiece's Unigram pipeline, ready-made."""

from collections.abc import Iterable
from typing import NoReturn

from .. import normalizers
from .._arguments import UnsupportedError
from .._model_files import Path
from .._text import Regex
from .._tokenizer import Tokenizer
from ..models import Unigram
from ..trainers import UnigramTrainer
from ._base import Tokens, _Trainable


class SentencePieceUnigramTokenizer(_Trainable):
    def __init__(
        self,
        vocab: list[tuple[str, float]] | None = None,
        replacement: str = "▁",
        add_prefix_space: bool = True,
    ) -> None:
        parameters = {
            "model": "SentencePieceUnigram",
            "replacement": replacement,
            "add_prefix_space": add_prefix_space,
        }
        super().__init__(Tokenizer(Unigram(vocab)), parameters)
        one_space = normalizers.Replace(Regex(" {2,}"), " ")
        self.normalizer = normalizers.Sequence([normalizers.Nmt(), normalizers.NFKC(), one_space])
        self._use_metaspace(replacement, add_prefix_space)

    @staticmethod
    def from_spm(filename: Path) -> NoReturn:
        raise UnsupportedError(f"{filename}: the drop-in reads no SentencePiece model; tokenmill.load does")

    def _trainer(
        self,
        vocab_size: int = 8_000,
        show_progress: bool = True,
        special_tokens: Tokens | None = None,
        initial_alphabet: Iterable[str] | None = None,
        unk_token: str | None = None,
    ) -> UnigramTrainer:
        return UnigramTrainer(
            vocab_size=vocab_size,
            special_tokens=special_tokens or (),
            initial_alphabet=initial_alphabet or (),
            unk_token=unk_token,
        )
