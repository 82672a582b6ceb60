"""The layouts of shards. All numbers are little-endian."""

import struct
from collections.abc import Callable
from typing import Any, BinaryIO, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from ..._engine.results import Rows
from ..._rows.columns import as_arrow
from ..._runtime import require
from ..._stored import held
from ...errors import TokenmillError

# A record's own id, for a format that keeps them.
Names = list[str | None]
# Of the file that holds them for any other format with documents, as a line of JSON each.
NAMES_SUFFIX = ".ids"


class Writer:
    """Bare ids in one file. `create` opens the shard's file with a given suffix."""

    suffixes: ClassVar[tuple[str, ...]] = (".bin",)
    # Where the format needs the end token, if it has no other mark between documents.
    end_token: ClassVar[Literal["before", "after"] | None] = None
    keeps_names: ClassVar[bool] = False
    keeps_labels: ClassVar[bool] = False
    names_tokenizer: ClassVar[bool] = False
    # Its readers map the file of ids into memory, which fails if that is empty.
    needs_tokens: ClassVar[bool] = True
    # The types that ids can have, narrowest first, each with the largest id that it is used for.
    types: ClassVar[dict[str, int]] = {"uint16": 2**16 - 1, "uint32": 2**32 - 1}

    def __init__(self, create: Callable[[str], BinaryIO], dtype: np.dtype[Any], tokenizer: str) -> None:
        self.create, self.dtype, self.tokenizer = create, dtype, tokenizer
        self.file, self.count = create(self.suffixes[0]), 0
        self.begin()

    def begin(self) -> None:
        pass

    def write(self, rows: Rows, names: Names) -> None:
        self.file.write(rows.ids.data)
        self.count += len(rows.ids)

    def finish(self) -> None:
        pass

    def abandon(self) -> None:
        pass


@held
class NanoGpt(Writer):
    end_token = "after"
    types: ClassVar = {"uint16": 2**16 - 1}


@held
class LlmC(Writer):
    end_token = "before"
    HEADER = struct.Struct("<3i1012x")
    # The magic number and the version, by the bytes of an id.
    MARKS: ClassVar = {2: (20240520, 1), 4: (20240801, 7)}

    def begin(self) -> None:
        self.file.write(bytes(self.HEADER.size))

    def finish(self) -> None:
        if self.count >= 2**31:
            raise TokenmillError(f"llmc cannot count a shard of {self.count:,} tokens; lower --shard-size")
        self.file.seek(0)
        self.file.write(self.HEADER.pack(*self.MARKS[self.dtype.itemsize], self.count))


@held
class Megatron(Writer):
    suffixes = (".bin", ".idx")
    types: ClassVar = {"uint16": 65_498, "int32": 2**31 - 1}
    HEADER, MAGIC = struct.Struct("<9sQBQQ"), b"MMIDIDX\0\0"
    # By their codes in the header.
    TYPES: ClassVar = {1: "u1", 2: "i1", 3: "i2", 4: "i4", 5: "i8", 8: "u2"}

    def begin(self) -> None:
        self._lengths: list[NDArray[np.int32]] = []

    def write(self, rows: Rows, names: Names) -> None:
        super().write(rows, names)
        self._lengths.append(rows.lengths.astype("<i4"))

    def finish(self) -> None:
        index, documents = self.create(".idx"), sum(map(len, self._lengths))
        type_code = 8 if self.dtype.itemsize == 2 else 4
        index.write(self.HEADER.pack(self.MAGIC, 1, type_code, documents, documents + 1))
        index.writelines(lengths.data for lengths in self._lengths)
        written = 0
        for lengths in self._lengths:
            starts = written + np.cumsum(lengths, dtype=np.int64) - lengths
            index.write((starts * self.dtype.itemsize).astype("<i8").data)
            written += int(lengths.sum(dtype=np.int64))
        # Each document is one sequence.
        for start in range(0, documents + 1, 1 << 20):
            index.write(np.arange(start, min(start + (1 << 20), documents + 1), dtype="<i8").data)


@held
class Datatrove(Writer):
    suffixes = (".ds", ".ds.index", ".ds.metadata")
    names_tokenizer = True

    def begin(self) -> None:
        self._index = self.create(".ds.index")

    def write(self, rows: Rows, names: Names) -> None:
        self._index.write((self.count + rows.row_splits[1:]).astype("<u8").data)
        super().write(rows, names)

    def finish(self) -> None:
        thousands = (len(str(self.count)) - 1) // 3
        for_people = f"{self.count / 1000**thousands:.4g} {('', *'kMGTPE')[thousands]}T"
        lines = f"{self.tokenizer}|{self.dtype.itemsize}\n{self.count}\n{for_people}"
        self.create(".ds.metadata").write(lines.encode())


@held
class Parquet(Writer):
    suffixes = (".parquet",)
    keeps_names = keeps_labels = True
    needs_tokens = False
    _GROUP_TOKENS = 1 << 22

    def begin(self) -> None:
        self._arrow = require("pyarrow")
        self._writer: Any = None
        self._group: list[Any] = []
        self._group_size = 0

    def write(self, rows: Rows, names: Names) -> None:
        arrow, columns = self._arrow, {"input_ids": as_arrow(rows)}
        columns |= {name: as_arrow(rows._field(name)) for name in rows.fields}
        if rows.labels is not None:
            # Only some records have samples.
            columns.setdefault("logprobs", arrow.nulls(len(rows), arrow.list_(arrow.float32())))
        # `id` too is always there, and always text, since readers need one schema for all shards.
        batch = arrow.RecordBatch.from_pydict(columns | {"id": arrow.array(names, arrow.string())})
        self._writer = self._writer or require("pyarrow.parquet").ParquetWriter(self.file, batch.schema)
        self._group.append(batch)
        self._group_size += len(rows.ids) + len(rows.lengths)
        if self._group_size >= self._GROUP_TOKENS:
            self._write_group()

    def _write_group(self) -> None:
        if self._group:
            self._writer.write_table(self._arrow.Table.from_batches(self._group))
        self._group, self._group_size = [], 0

    def finish(self) -> None:
        self._write_group()
        self._writer.close()

    def abandon(self) -> None:
        # Otherwise it writes to the closed file when it is collected, and prints that error.
        if self._writer and self._writer.is_open:
            self._writer.is_open = False
            self._writer.writer.close()


WRITERS: dict[str, type[Writer]] = {
    "megatron": Megatron,
    "datatrove": Datatrove,
    "llmc": LlmC,
    "nanogpt": NanoGpt,
    "parquet": Parquet,
}
