"""The main job: a batch of proteins to a padded array, with its speed."""

import time
from pathlib import Path

import numpy as np

import tokenmill

SEQUENCES, BATCH_SIZE = 20_000, 64


def main() -> None:
    tok = tokenmill.load(Path(__file__).parents[1] / "fixtures" / "protein-bpe.json")
    texts = ["MKTAYIAKQR", "MKVLA", "ACDEFGHIKLMN"]
    print(f"tok({texts})")
    for key, array in tok(texts).items():
        print(f"\n{key} ({array.dtype})\n{array}")

    rng = np.random.default_rng(0)
    residues = np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8)
    proteins = [
        rng.choice(residues, length).tobytes().decode() for length in rng.integers(50, 900, SEQUENCES)
    ]
    start = time.perf_counter()
    for first in range(0, SEQUENCES, BATCH_SIZE):
        tok(proteins[first : first + BATCH_SIZE], max_length=512)
    seconds = time.perf_counter() - start
    megabytes = sum(map(len, proteins)) / 1e6
    print(f"\n{SEQUENCES:,} random proteins, in padded batches of {BATCH_SIZE} cut at 512 tokens:")
    print(f"{seconds * 1e3:.0f} ms, {megabytes / seconds:,.0f} MB/s, {SEQUENCES / seconds:,.0f} proteins/s")


if __name__ == "__main__":
    main()
