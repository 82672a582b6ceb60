"""What a week-long job does to a library: repetition, forks, threads, Ctrl-C and full disks."""

import json
import threading

import pytest

import tokenmill
from tests.support import child, data
from tests.support.compare import plain_reference

GPT2 = "openai-community/gpt2"


def test_making_and_dropping_tokenizers_leaves_memory_flat():
    program = """
        def cycle(count):
            for _ in range(count):
                tok = tokenmill.load(data.fixture("chatml-bytelevel"))
                batch = tok(["hi there é " * 5000] * 4, threads=2, return_offsets_mapping=True)
                tok.decode_batch(batch.input_ids)
            return resident_mb()
        # The allocator keeps a few megabytes more or less from one moment to the next.
        levels = [cycle(10) for _ in range(60)]
        print(numpy.median(levels[-10:]) - numpy.median(levels[:10]))
    """
    assert float(child.run(program)) < 10


def test_many_batches_leave_memory_flat():
    program = """
        tok = tokenmill.load(data.fixture("protein-wordlevel"))
        def cycle(count):
            for step in range(count):
                texts = [f"MKV{step}é", "ACDE" * (step % 50)]
                tok.decode_batch(tok(texts, max_length=2 + step % 1000).input_ids)
                tok.encode_batch(texts).to_lists()
            return resident_mb()
        before = cycle(5000)
        print(cycle(100_000) - before)
    """
    assert float(child.run(program)) < 5


def test_text_that_never_repeats_leaves_memory_flat():
    """TOKENMILL_TEST_SCALE=10 makes it a gigabyte."""
    program = f"""
        tok, rng = tokenmill.load({str(data.hub_file(GPT2))!r}), numpy.random.default_rng(0)
        letters = numpy.frombuffer(b"abcdefghijklmnopqrstuvwxyz   ", numpy.uint8)
        def cycle(megabytes):
            for _ in range(megabytes):
                tok.encode_batch([row.tobytes() for row in rng.choice(letters, (250, 4000))], threads=1)
            return resident_mb()
        before = cycle(20)
        print(cycle({data.scaled(100)}) - before)
    """
    assert float(child.run(program, seconds=600)) < 10


def test_ctrl_c_stops_a_huge_batch():
    """Uninterrupted, each call would take minutes."""
    program = """
        import os, signal, threading, time
        tok = tokenmill.load(data.fixture("chatml-bytelevel"))
        for texts in (["hi there " * 100_000] * 10**5, ["hi" * 10**7] * 1000):
            for threads in (1, 2):
                threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
                with pytest.raises(KeyboardInterrupt):
                    tok.count(texts, threads=threads)
        assert tok.count("hi") == 2
    """
    child.run(program, seconds=30)


def test_forking_while_other_threads_encode_never_hangs():
    expected = plain_reference(data.read("chatml-bytelevel")).encode("hi there").ids
    program = f"""
        import os, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        tok, texts, done = tokenmill.load(data.fixture("chatml-bytelevel")), ["hi there"] * 3000, False
        ids = {expected} * 1000
        def churn():
            while not done:
                tok.decode(ids)
                tok.decode_batch(tok(texts, threads=2, return_offsets_mapping=True).input_ids[:5])
                tokenmill.load(data.fixture("protein-wordlevel")).encode("é<s>MKV" * 2000)
        threads = [threading.Thread(target=churn, daemon=True) for _ in range(2)]
        sys.setswitchinterval(1e-4)
        [thread.start() for thread in threads]
        for _ in range({data.scaled(1000)}):
            if (pid := os.fork()) == 0:
                rows = tok.encode_batch(texts, threads=2).to_lists()
                tok.decode(ids)
                os._exit(rows != [{expected}] * len(texts) or tok.encode("hi there") != {expected})
            assert os.waitpid(pid, 0)[1] == 0
        done = True
        [thread.join() for thread in threads]
    """
    child.run(program, seconds=300)


def test_another_thread_may_change_the_list_during_a_call():
    tok, reference = tokenmill.load(data.fixture("protein-bpe")), plain_reference(data.read("protein-bpe"))
    allowed = [reference.encode(letter * 3000).ids for letter in "AC"]
    texts, done = ["A" * 3000] * 100, threading.Event()

    def change():
        size = 3000
        while not done.is_set():
            texts.clear()
            texts.extend(letter * size for letter in "AC" * 50)

    thread = threading.Thread(target=change)
    thread.start()
    rows = []
    try:
        # Many calls find the list empty.
        while len(rows) < 3000:
            rows += tok.encode_batch(texts, threads=2).to_lists()
    finally:
        done.set()
        thread.join()
    assert all(row in allowed for row in rows)


def test_save_never_leaves_half_a_file(tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_text("the old file")
    child.run(f"""
        tok = tokenmill.load(data.fixture("protein-bpe"))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        with pytest.raises(OSError, match="tokenizer.json"):
            tok.save({str(path)!r})
    """)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(path.name, "the old file")]


@pytest.mark.parametrize(
    ("pattern", "texts"),
    [
        (r"\[[^\]]+]|C", "['[C' * 10**6]"),
        (r"\[[^\]]+]|C|(?<=x)y", "['[C' * 10**6]"),
        (r"a*+(?=b)c", "['a' * 10**7 + 'b c']"),
        # Each search stays below the limit on backtracking, and the text below that for releasing the GIL.
        (r"(a|aa)+(?<!a)b| ", "[('a' * 29 + ' ') * 270]"),
    ],
)
@pytest.mark.parametrize("stage", ["pre_tokenizer", "normalizer"])
def test_ctrl_c_stops_a_slow_pattern(stage, pattern, texts):
    """Uninterrupted, each call would outlast the child's time."""
    component = {"pattern": {"Regex": pattern}, "content": "", "behavior": "Isolated", "invert": False}
    component["type"] = "Split" if stage == "pre_tokenizer" else "Replace"
    file = {stage: component, "model": {"type": "BPE", "vocab": {"a": 0}, "merges": []}}
    program = f"""
        import signal
        tok = tokenmill.loads({json.dumps(file)!r})
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        for threads, copies in [(1, 1), (2, 20)]:
            signal.setitimer(signal.ITIMER_PROF, 0.1)
            with pytest.raises(KeyboardInterrupt):
                tok.count({texts} * copies, threads=threads)
    """
    child.run(program, seconds=20)
