"""A few blocks from all over a corpus, for saying how well a new tokenizer fits without a second pass."""

from msgspec import Struct

from ..._tokenizer import Tokenizer
from .._encoder import Encoder
from .._inspect.fit import Fit, measure
from .._read.blocks import BLOCK_SIZE, Block
from .._read.documents import Documents
from .._streams import Encoded


class Sample(Struct):
    """Keeps the blocks with the lowest checksums, so that samples can be joined in any order."""

    characters: int = 8 * BLOCK_SIZE
    blocks: list[tuple[int, list[str]]] = []
    held: int = 0
    is_whole: bool = True

    def add(self, block: Block, documents: Documents) -> None:
        texts = list(documents.texts)
        if block.size > 2 * BLOCK_SIZE:
            texts, self.is_whole = [text[:BLOCK_SIZE] for text in texts], False
        self._take([(block.crc32(), texts)])

    def join(self, other: "Sample") -> None:
        self.is_whole &= other.is_whole
        self._take(other.blocks)

    def _take(self, blocks: list[tuple[int, list[str]]]) -> None:
        self.blocks += blocks
        self.held += sum(sum(map(len, texts)) for _, texts in blocks)
        # Thinning only once there is twice too much keeps many small files cheap.
        if self.held > 2 * self.characters:
            self.blocks.sort(key=lambda block: block[0])
            while self.held > self.characters and len(self.blocks) > 1:
                self.held -= sum(map(len, self.blocks.pop()[1]))
                self.is_whole = False

    def fit(self, tok: Tokenizer, threads: int) -> Fit:
        encoder = Encoder(tok, add_special_tokens=False, split_special_tokens=False)
        texts = [text for _, texts in self.blocks for text in texts]
        documents = Documents(texts, [], range(len(texts)), len(texts))
        return measure(encoder, [Encoded(0, documents, *encoder.encode(documents, threads, seed=0))], 0)
