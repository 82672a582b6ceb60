"""tiktoken's own encodings, made from the test data and with no download."""

import base64
import json

import tiktoken

from . import data

FOLDER = "tokenizers/other/tiktoken"
BYTES = {bytes([byte]): byte for byte in range(256)}


def encodings():
    return json.loads(data.read(f"{FOLDER}/encodings.json"))


def published(name):
    stated = encodings()[name]
    lines = data.read(f"{FOLDER}/{stated['file']}.xz").splitlines()
    ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, lines)}
    return tiktoken.Encoding(
        name, pat_str=stated["pattern"], mergeable_ranks=ranks, special_tokens=stated["special_tokens"]
    )
