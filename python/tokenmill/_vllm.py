"""The vLLM plug-in: `--tokenizer-mode tokenmill` is vLLM's `hf` mode, accelerated."""

import os
from typing import Any

from ._accelerate import accelerate
from .errors import TokenmillError

_MODE = "tokenmill"


def register() -> None:
    """The entry point, which vLLM calls in each of its processes, whatever the mode."""
    from vllm.renderers.registry import RENDERER_REGISTRY
    from vllm.tokenizers import TokenizerRegistry

    # Both registries warn of a name that they know.
    if _MODE not in TokenizerRegistry.tokenizers:
        TokenizerRegistry.register(_MODE, __name__, Loader.__name__)
    if _MODE not in RENDERER_REGISTRY.renderers:
        RENDERER_REGISTRY.register(_MODE, __name__, make_renderer.__name__)


class Loader:
    """Gives a transformers tokenizer, as vLLM's fast detokeniser and llguidance take no other."""

    @staticmethod
    def from_pretrained(path: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        from vllm.tokenizers import get_tokenizer

        # Not the class of that mode alone: what vLLM does around it can decide which tokenizer is loaded.
        return _accelerated(get_tokenizer(path, *args, tokenizer_mode="hf", **kwargs))


def make_renderer(config: Any, tokenizer: Any) -> Any:
    """The renderer that the `hf` mode has for this model."""
    from vllm.renderers.registry import RENDERER_REGISTRY

    # For a few model types, vLLM loads the tokenizer without asking `Loader`.
    tokenizer = None if tokenizer is None else _accelerated(tokenizer)
    is_ocr = getattr(config.model_config.hf_text_config, "unlimited_ocr2", False)
    return RENDERER_REGISTRY.load_renderer("unlimited_ocr2" if is_ocr else "hf", config, tokenizer)


def _accelerated(tokenizer: Any) -> Any:
    from vllm import envs

    if envs.VLLM_USE_FASTOKENS:
        raise TokenmillError(f"the tokenizer mode {_MODE!r} and VLLM_USE_FASTOKENS exclude each other")
    return accelerate(tokenizer)
