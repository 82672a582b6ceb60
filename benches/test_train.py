"""Training: beside the reference, as the text grows, on a second core, and on long DNA."""

import numpy as np
import pytest
import tokenizers
from tokenizers import pre_tokenizers, trainers

import tokenmill
from benches.conftest import SECOND_CORE_FLOOR, report, seconds, two_cores
from benches.texts import random_dna as dna
from tests.support import child, data

pytestmark = pytest.mark.filterwarnings("ignore:the corpus fills only")

SIZE = 4000
TRAINERS = {
    "gpt4": lambda **options: trainers.BpeTrainer(
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options
    ),
    "bert": trainers.WordPieceTrainer,
    "words": trainers.WordLevelTrainer,
    "unigram": lambda **options: trainers.UnigramTrainer(unk_token="<unk>", **options),
    "sequences": trainers.BpeTrainer,
}


def training(texts, preset, threads=1):
    return lambda: tokenmill.train(texts, SIZE, preset=preset, threads=threads)


@pytest.mark.parametrize("preset", TRAINERS)
def test_train(race, documents, preset):
    texts = dna(300_000, 500) if preset == "sequences" else documents[: len(documents) // 4]
    # The reference's Unigram is too slow for more.
    texts = texts[: len(texts) // 3] if preset == "unigram" else texts
    special = {"special_tokens": ["<unk>"]}
    file = tokenmill.train(texts[:2], SIZE, preset=preset, **special).to_str()

    def ours():
        return lambda: tokenmill.train(texts, SIZE, preset=preset, **special)

    def reference():
        tok = tokenizers.Tokenizer.from_str(file)
        return lambda: tok.train_from_iterator(
            texts, TRAINERS[preset](vocab_size=SIZE, show_progress=False, **special)
        )

    floor = 2.5 if preset == "words" else 5
    race(ours, {"tokenizers": reference}, floor=floor, size=sum(len(text.encode()) for text in texts))


@pytest.mark.parametrize(
    "shape", ["text", "unigram", "unigram-dna", "short-sequences", "one-sequence", "one-letter"]
)
def test_ten_times_the_text(request, documents, shape):
    make, preset = {
        "text": (lambda tenths: documents[: len(documents) * tenths // 10], "gpt4"),
        "unigram": (lambda tenths: documents[: len(documents) * tenths // 20], "unigram"),
        "unigram-dna": (lambda tenths: dna(60_000 * tenths, 500), "unigram"),
        "short-sequences": (lambda tenths: dna(300_000 * tenths, 500), "sequences"),
        "one-sequence": (lambda tenths: dna(300_000 * tenths, 10**9), "sequences"),
        "one-letter": (lambda tenths: ["A" * 100_000 * tenths], "sequences"),
    }[shape]
    sizes = training(make(1), preset), training(make(10), preset)
    turns = [list(map(seconds, sizes)) for _ in range(request.config.option.runs)]
    small, large = np.min(turns, axis=0)
    report(request, f"{large * 1e3:8.1f} ms  ", {"the time of a tenth": large / small})
    # Near twice the highest measured ratio. Quadratic would be a hundred.
    assert large / small < {"unigram": 35, "unigram-dna": 50}.get(shape, 25)


@two_cores
@pytest.mark.parametrize("preset", ["gpt4", "unigram"])
def test_a_second_core_helps(race, documents, preset):
    texts = documents * (12 if preset == "gpt4" else 1)
    one, two = training(texts, preset, 1), training(texts, preset, 2)
    race(lambda: two, {"one thread": lambda: one}, floor=SECOND_CORE_FLOOR)


def test_long_dna_within_8_bytes_a_letter(request):
    """From a TOKENMILL_TEST_SCALE of 10 up, this is 100 MB within 0.8 GB, the text included."""
    megabases = min(data.scaled(10), 100)
    program = f"""
        import time
        rng, letters = numpy.random.default_rng(0), numpy.frombuffer(b"ACGT", "u1")
        texts = [rng.choice(letters, 10**6).tobytes() for _ in range({megabases})]
        start = time.perf_counter()
        assert len(tokenmill.train(texts, {SIZE}, preset="sequences")) == {SIZE}
        with open("/proc/self/status") as status:
            peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1e3
        print(time.perf_counter() - start, peak)
    """
    taken, peak = map(float, child.run(program, seconds=600).split())
    report(request, f"{megabases / taken:8.1f} MB/s", {"the text in memory": peak / megabases})
    # The interpreter's own share does not shrink with the text.
    assert peak < 100 + 7 * megabases
