"""`--tokenizer-mode tokenmill` against `hf`, in vLLM's own code. scripts/check_vllm.sh runs this."""

import copy
import functools
import json
import logging
import pickle
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import llguidance.hf
import pytest
from vllm.config import ParallelConfig
from vllm.engine.arg_utils import AsyncEngineArgs
from vllm.renderers import ChatParams, TokenizeParams, renderer_from_config
from vllm.renderers.registry import RENDERER_REGISTRY
from vllm.sampling_params import SamplingParams
from vllm.tokenizers import cached_tokenizer_from_config, get_tokenizer
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.v1.engine.detokenizer import FastIncrementalDetokenizer, IncrementalDetokenizer

import tokenmill
from tests.support.chats import MODEL as SMOL
from tests.support.chats import chat
from tests.support.data import corpus, read
from tests.support.texts import awkward
from tokenmill import compat
from tokenmill._neighbours import vllm as plug_in

MODES = ("hf", "tokenmill")
# Long enough to be worth the engine for every model.
TEXT = "Héllo wörld, </s> 12345 中文 🦀.\n" * 60

pytestmark = pytest.mark.filterwarnings("error:tokenmill")


@functools.cache
def parser():
    """Making it loads the plug-ins, by their installed entry points."""
    return AsyncEngineArgs.add_cli_args(FlexibleArgumentParser())


def config_of(mode, *flags):
    arguments = parser().parse_args(["--model", SMOL, "--tokenizer-mode", mode, *flags])
    model = AsyncEngineArgs.from_cli_args(arguments).create_model_config()
    # A whole VllmConfig needs a device, and a renderer reads only these parts.
    return SimpleNamespace(model_config=model, parallel_config=ParallelConfig())


@functools.cache
def renderers(*flags):
    return [renderer_from_config(config_of(mode, *flags)) for mode in MODES]


def is_ours(tokenizer):
    return isinstance(tokenizer(TEXT).encodings[0], compat.Encoding)


def mistral_folder(folder, model_type):
    (folder / "tokenizer.json").write_bytes(read("tokenizers/large/mistral-7b.json.xz"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<s>", "eos_token": "</s>"}))
    (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
    return str(folder)


@pytest.fixture(scope="module", params=[SMOL, "openai-community/gpt2", "google-t5/t5-small", "mistral"])
def pair(request, tmp_path_factory):
    """The stock renderer, and ours."""
    name = request.param
    place = name if "/" in name else mistral_folder(tmp_path_factory.mktemp(name), name)
    return renderers("--tokenizer", place)


def test_importing_the_plugin_loads_no_vllm():
    program = "import sys, tokenmill._neighbours.vllm\n"
    program += "assert not {'vllm', 'torch', 'transformers'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


def test_registering_again_is_silent(caplog, monkeypatch):
    parser()
    monkeypatch.setattr(logging.getLogger("vllm"), "propagate", True)
    caplog.clear()
    plug_in.register()
    assert caplog.records == []


def test_only_the_engine_differs(pair):
    stock, ours = pair
    assert type(ours) is type(stock)
    assert (is_ours(stock.tokenizer), is_ours(ours.tokenizer)) == (False, True)
    names = "all_special_ids all_special_tokens bos_token_id eos_token_id pad_token_id is_fast vocab_size"
    names += " max_token_id max_chars_per_token truncation_side chat_template name_or_path"

    def facts(tokenizer):
        classes = [kind.__name__ for kind in type(tokenizer).__mro__]
        return (
            classes,
            len(tokenizer),
            tokenizer.get_vocab(),
            [getattr(tokenizer, it) for it in names.split()],
        )

    assert facts(ours.tokenizer) == facts(stock.tokenizer)
    loaded = [cached_tokenizer_from_config(it.model_config) for it in pair]
    assert [is_ours(it) for it in loaded] == [False, True]
    assert loaded[1].name_or_path == loaded[0].name_or_path


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"add_special_tokens": False},
        {"truncate_prompt_tokens": 50},
        {"truncate_prompt_tokens": 50, "truncation_side": "right"},
    ],
)
@pytest.mark.parametrize("offsets", [False, True])
def test_prompts(pair, options, offsets):
    rng = random.Random(0)
    texts = [text[:3000] for name in ("english", "code", "multilingual") for text in corpus(name, 10)]
    texts += [awkward(rng, pair[0].tokenizer.all_special_tokens[:3]) + tail for tail in ["a", TEXT] * 10]
    params = TokenizeParams(max_total_tokens=20_000, return_token_offsets=offsets, **options)
    for text in texts:
        stock, ours = (it.tokenize_prompt({"prompt": text}, params) for it in pair)
        assert ours == stock
        assert ("prompt_token_offsets" in ours) == offsets


def test_a_prompt_that_is_too_long(pair):
    messages = []
    for renderer in pair:
        with pytest.raises(Exception, match="maximum context length") as caught:
            renderer.tokenize_prompt({"prompt": "a b " * 100}, TokenizeParams(max_total_tokens=100))
        messages.append((caught.type, str(caught.value)))
    assert messages[1] == messages[0]


@pytest.mark.parametrize("flags", [(), ("--enable-prompt-embeds",)])
def test_chat(flags):
    """With that flag, the renderer adds a token before it makes its copies."""
    stock, ours = renderers(*flags)
    conversation = chat("Hi <|im_end|>", "Hello", TEXT)
    expected, found = (it.render_chat([conversation], ChatParams())[1][0] for it in (stock, ours))
    assert found["prompt_token_ids"] == expected["prompt_token_ids"]
    added = "".join(stock.tokenizer.get_added_vocab())
    assert ours.tokenizer.encode(added) == stock.tokenizer.encode(added)
    assert ours.tokenizer.max_token_id == stock.tokenizer.max_token_id
    assert is_ours(ours.tokenizer)


@pytest.mark.parametrize("skip", [False, True])
def test_the_fast_detokeniser(pair, skip):
    ids = pair[0].tokenizer.encode(TEXT[:100] + " and then STOP here")
    params = SamplingParams(stop=["STOP"], skip_special_tokens=skip, spaces_between_special_tokens=False)

    def steps(renderer, cut):
        request = SimpleNamespace(request_id="0", prompt_token_ids=ids[:cut], sampling_params=params)
        stream = IncrementalDetokenizer.from_new_request(renderer.tokenizer, request)
        assert isinstance(stream, FastIncrementalDetokenizer)
        for id in ids[cut:]:
            stop = stream.update([id], False)
            yield stream.get_next_output_text(finished=bool(stop), delta=True), stop
            if stop:
                return

    for cut in range(1, 20):
        stock, ours = (list(steps(it, cut)) for it in pair)
        assert ours == stock
        assert ours[-1][1] == "STOP"


def test_llguidance_takes_it():
    stock, ours = (llguidance.hf.from_tokenizer(it.tokenizer, slices=[]) for it in renderers())
    assert ours.vocab_size == stock.vocab_size
    assert ours.tokenize_str(TEXT) == stock.tokenize_str(TEXT)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_copies_and_pickles(duplicate):
    for pick in (lambda it: cached_tokenizer_from_config(it.model_config), lambda it: it.tokenizer):
        stock, ours = (duplicate(pick(it)) for it in renderers())
        assert is_ours(ours)
        assert (type(ours).__name__, ours.max_token_id) == (type(stock).__name__, stock.max_token_id)
        assert ours(TEXT) == stock(TEXT)


def test_the_pool_shares_one_engine(pair):
    # Each call takes the copy that has waited longest.
    calls = pair[1].model_config.renderer_num_workers + 1
    encodings = [pair[1].tokenizer(TEXT).encodings[0] for _ in range(calls)]
    assert len({id(it._source._compiled.engine) for it in encodings}) == 1


def test_long_prompts_from_more_threads_than_copies(pair):
    stock, ours = (it.tokenizer for it in pair)
    text = "\n".join(corpus("multilingual", 50))[:60_000]

    def encode(tokenizer, limit):
        return tokenizer(text, truncation=True, max_length=limit, return_offsets_mapping=True)

    limits = [100, 5_000, 100_000]
    expected = {limit: encode(stock, limit) for limit in limits}
    with ThreadPoolExecutor(8) as pool:
        batches = list(pool.map(functools.partial(encode, ours), limits * 8))
    assert batches == [expected[limit] for limit in limits * 8]
    assert all(isinstance(it.encodings[0], compat.Encoding) for it in batches)


def test_the_gil_is_released():
    tokenizer, text = renderers()[1].tokenizer, "\n".join(corpus("multilingual", 1000))

    def others():
        return time.process_time() - time.thread_time()

    interval, start, meanwhile = sys.getswitchinterval(), others(), 0
    # This thread then keeps the GIL until it sleeps, so what others do meanwhile is done without it.
    sys.setswitchinterval(100)
    try:
        with ThreadPoolExecutor(1) as pool:
            call = pool.submit(tokenizer, text)
            while not call.done():
                before, until = others(), time.monotonic() + 0.05
                while time.monotonic() < until:
                    pass
                meanwhile += others() - before
                time.sleep(0.0001)
    finally:
        sys.setswitchinterval(interval)
    assert meanwhile > (others() - start) / 4
    assert isinstance(call.result().encodings[0], compat.Encoding)


def test_a_model_type_that_vllm_loads_past_the_registry(tmp_path):
    stock, ours = renderers("--tokenizer", mistral_folder(tmp_path, "step3_vl"))
    assert not is_ours(get_tokenizer(tmp_path, tokenizer_mode="tokenmill"))
    assert (is_ours(stock.tokenizer), is_ours(ours.tokenizer)) == (False, True)
    assert ours.tokenizer(TEXT) == stock.tokenizer(TEXT)


def test_without_a_tokenizer():
    stock, ours = renderers("--skip-tokenizer-init")
    assert (type(ours), ours.tokenizer) == (type(stock), None)


def test_fastokens_is_refused(monkeypatch):
    config, tokenizer = config_of("tokenmill"), get_tokenizer(SMOL)
    monkeypatch.setenv("VLLM_USE_FASTOKENS", "1")
    with pytest.raises(tokenmill.TokenmillError, match="VLLM_USE_FASTOKENS"):
        RENDERER_REGISTRY.load_renderer("tokenmill", config, tokenizer)
