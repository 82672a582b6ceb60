#!/usr/bin/env bash
# Tests a wheel's plug-in in vLLM, which is installed without its GPU libraries.
# Usage: scripts/check_vllm.sh WHEEL TORCH_PYTHON, the Python of an environment that has PyTorch.
set -euo pipefail
wheel=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$2" -m venv --system-site-packages "$scratch/env"
python=$scratch/env/bin/python
install() { "$python" -m pip install --quiet --disable-pip-version-check --no-compile "$@"; }
cd "$(dirname "$0")/.."

# What vLLM imports on the way to its renderer and detokeniser, within its own bounds.
install "$wheel" aiohttp apache-tvm-ffi==0.1.11 cachetools cbor2 cloudpickle einops fastapi jsonschema \
    'llguidance<1.8' loguru mistral-common openai oss-harmony partial-json-parser pillow prometheus-client \
    psutil py-cpuinfo pybase64 pydantic pytest pyzmq regex requests tokenizers==0.23.3 'transformers<5.26' uvloop
install --no-deps compressed-tensors==0.20.1 vllm==0.35.0 xgrammar==0.2.9

export VLLM_TARGET_DEVICE=cpu VLLM_NO_USAGE_STATS=1 VLLM_CACHE_ROOT=$scratch/cache
"$python" -m pytest --quiet tests/vllm_plugin

# The oldest release that has the mode, and one that must start and refuse only that. Their parsers need a GPU.
load='from vllm.plugins import load_general_plugins; load_general_plugins()
from vllm.tokenizers import get_tokenizer
ours = lambda: get_tokenizer("openai-community/gpt2", tokenizer_mode="tokenmill")'
install --no-deps gguf vllm==0.22.0
"$python" -c "$load
from vllm.renderers.registry import RENDERER_REGISTRY
from tokenmill.compat import Encoding
assert RENDERER_REGISTRY.load_renderer_cls('tokenmill') and isinstance(ours()('Hi').encodings[0], Encoding)"
install --no-deps vllm==0.14.0
"$python" -c "$load
import pytest
pytest.raises(ValueError, ours).match('needs vLLM')"
