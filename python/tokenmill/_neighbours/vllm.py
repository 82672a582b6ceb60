"""The vLLM plug-in: `--tokenizer-mode tokenmill` is vLLM's `hf` mode, accelerated."""

import logging
import os
from typing import Any

from ..errors import TokenmillError
from . import accelerate

_MODE = "tokenmill"
_NEED = f"the tokenizer mode {_MODE!r} needs vLLM 0.22 or later"


def register() -> None:
    """The entry point. vLLM calls it in each of its processes, whatever the mode, and stops if it raises."""
    try:
        from vllm.tokenizers import TokenizerRegistry

        # Both registries warn of a name that they know.
        if _MODE not in TokenizerRegistry.tokenizers:
            TokenizerRegistry.register(_MODE, __name__, Loader.__name__)

        # This one is younger. Without it the mode is still known, and says why it cannot run.
        from vllm.renderers.registry import RENDERER_REGISTRY

        if _MODE not in RENDERER_REGISTRY.renderers:
            RENDERER_REGISTRY.register(_MODE, __name__, Renderer.__name__)
    except Exception as error:
        logging.getLogger("vllm.plugins").info("%s, and cannot run here: %r", _NEED, error)


class Loader:
    """Gives a transformers tokenizer, as vLLM's fast detokeniser and llguidance take no other."""

    @staticmethod
    def from_pretrained(path: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        _check_vllm()
        from vllm.tokenizers import get_tokenizer

        # Not the class of that mode alone: what vLLM does around it can decide which tokenizer is loaded.
        return accelerate(get_tokenizer(path, *args, tokenizer_mode="hf", **kwargs))


class Renderer:
    def __new__(cls, config: Any, tokenizer: Any) -> Any:
        """The renderer that the `hf` mode has for this model."""
        _check_vllm()
        from vllm.renderers.registry import RENDERER_REGISTRY

        # For a few model types, vLLM loads the tokenizer without asking `Loader`.
        tokenizer = None if tokenizer is None else accelerate(tokenizer)
        is_ocr = getattr(config.model_config.hf_text_config, "unlimited_ocr2", False)
        return RENDERER_REGISTRY.load_renderer("unlimited_ocr2" if is_ocr else "hf", config, tokenizer)

    @staticmethod
    def from_config(*_: Any, **__: Any) -> None:
        """Only releases that are too old call this, and before they ask for a tokenizer."""
        raise TokenmillError(_NEED)


def _check_vllm() -> None:
    try:
        # The youngest of what the mode uses. A build from source may have no version to go by.
        from vllm.envs import VLLM_USE_FASTOKENS
    except ImportError:
        raise TokenmillError(_NEED) from None
    if VLLM_USE_FASTOKENS:
        raise TokenmillError(f"the tokenizer mode {_MODE!r} and VLLM_USE_FASTOKENS exclude each other")
