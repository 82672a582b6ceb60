import itertools
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import pytest
import tokenizers

import tokenmill
from tests.support.data import corpus, read


def test_threads_with_different_options_do_not_affect_each_other():
    name, texts = "google-bert/bert-base-uncased", [*corpus("english", 12), "a [SEP] b"]
    tok = tokenmill.loads(read(name))
    reference = tokenizers.Tokenizer.from_buffer(read(name))
    # More sets of options than a tokenizer remembers.
    settings = list(itertools.product(range(8, 48), ["left", "right"], [True, False], [True, False]))
    expected, texts = [], [text[:900] for text in texts]
    for length, side, add, split in settings:
        reference.enable_truncation(length, direction=side)
        reference.enable_padding(direction=side)
        reference.encode_special_tokens = split
        expected.append([it.ids for it in reference.encode_batch_fast(texts, add_special_tokens=add)])

    def call(setting):
        length, side, add, split = setting
        sides = {"padding_side": side, "truncation_side": side}
        batch = tok(texts, max_length=length, add_special_tokens=add, split_special_tokens=split, **sides)
        return batch["input_ids"].tolist()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(call, settings * 3)) == expected * 3


def test_importing_leaves_the_gil_off():
    if not sysconfig.get_config_var("Py_GIL_DISABLED"):
        pytest.skip("this is not a free-threaded build")
    program = "import sys, tokenmill; print(sys._is_gil_enabled())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
