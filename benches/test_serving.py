"""A server's work: a step of many streams, and long prompts from several threads."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import tokenizers

import tokenmill
from benches.conftest import SECOND_CORE_FLOOR, two_cores
from tests.support import data

STREAMS, STEPS = 256, 500
MODELS = ["openai-community/gpt2", "FacebookAI/xlm-roberta-base"]


@pytest.mark.parametrize("stop", [None, ["\n\nUser:", "</answer>"]], ids=["plain", "stops"])
@pytest.mark.parametrize("model", MODELS)
def test_step_streams(race, documents, model, stop):
    path = str(data.hub_file(model))
    ids = tokenmill.load(path).encode_batch(documents).ids
    steps = ids[: STREAMS * STEPS].reshape(STREAMS, STEPS).T.tolist()

    def ours():
        tok = tokenmill.load(path)
        streams = [tok.stream(stop=stop) for _ in range(STREAMS)]
        return lambda: sum(not tok.step_streams(streams, ids) for ids in steps)

    def reference():
        tok = tokenizers.Tokenizer.from_file(path)
        streams = [tokenizers.decoders.DecodeStream() for _ in range(STREAMS)]
        return lambda: sum(not [it.step(tok, id) for it, id in zip(streams, ids)] for ids in steps)  # noqa: B905

    race(ours, {"DecodeStream": reference}, floor=3.5)


@two_cores
def test_long_prompts_from_threads(race, documents, monkeypatch):
    monkeypatch.setenv("TOKENMILL_THREADS", "1")
    prompts = ["".join(documents[at : at + 40]) for at in range(0, len(documents), 40)]

    def served_by(threads):
        def prepare():
            tok = tokenmill.load(data.hub_file(MODELS[1]))

            def run():
                with ThreadPoolExecutor(threads) as pool:
                    return sum(map(len, pool.map(tok.encode, prompts)))

            return run

        return prepare

    race(served_by(2), {"one thread": served_by(1)}, floor=SECOND_CORE_FLOOR)
