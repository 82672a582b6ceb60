"""Where transformers 5 gives other results than a model was trained with."""

from collections.abc import Iterator

from ..._config import schema as s
from ..._core import Splitter
from ..._engine.plan import Tuning, plan_splitter
from ..._engine.templates import ids_round_a_text
from ..._serialize import serialize
from ..settings import Settings
from ..wrapper import CLEAN_UP, CLEAN_UP_BPE, cleans_up
from .naming import class_in_5
from .stages import Stages
from .table import ADDS, CLASSES
from .values import values_of

_ONLY_IN_4 = "transformers 5 differs from 4, which applies it here"
_PROBES = (
    "It's a  1234567 ``Café''\n\n\tx.y(z) e\u0301 ﬁ 中文 HTTPServer IT'S नमस्ते",
    " a ",
    "  a  ",
    "a\x85b\n",
)


def runs_the_file(settings: Settings, name: str, config: s.Config) -> bool:
    is_misnamed = name == "Llama" and Stages.of(config).is_byte_level()
    return is_misnamed or class_in_5(settings, name) == "PreTrained"


def splits_otherwise(name: str, settings: Settings, config: s.Config) -> bool:
    """Whether the stages that transformers 5 builds for this class give other words than `config`."""
    kind, own = CLASSES[name], Stages.of(config)
    if (stages := kind.stages_in_5 or kind.stages) is None:
        return False
    values = values_of(kind, settings.stated)
    if name == "T5":
        values = {}
    elif isinstance(adds_space := settings.stated.get("add_prefix_space"), bool):
        values["add_prefix_space"] = adds_space
    if name == "Llama":
        values["legacy"] = bool(settings.stated.get("legacy"))
    theirs = stages.under(values, own.charsmap())
    # These take in the spaces that a normalizer leaves beside them.
    tokens = [it for it in config.added_tokens if it.normalized and (it.lstrip or it.rstrip)][:3]
    return theirs[:2] != own[:2] and _words(theirs, tokens) != _words(own, tokens)


def notes(name: str, settings: Settings, config: s.Config, is_built: bool) -> Iterator[str]:
    kind, in_5, stated = CLASSES[name], class_in_5(settings, name), settings.stated
    source = "transformers 4" if is_built else "tokenizer.json"
    # It converts SentencePiece in another way, loses the flags of some tokens, and frames any text if asked.
    has_flags = name in ("Roberta", "Qwen2") and any(it.lstrip or it.rstrip for it in config.added_tokens)
    converts_otherwise = kind.reads == "SentencePiece" or has_flags or any(map(stated.get, ADDS))
    if (is_built and converts_otherwise) or (
        not runs_the_file(settings, name, config) and splits_otherwise(in_5, settings, config)
    ):
        fact = "transformers 5 differs on some texts, since it builds the pipeline anew"
        yield f"tokenizer_class: {fact}; these are the ids of {source}"
    if not is_built and "add_eos_token" in kind.settings:
        for setting, ids in zip(ADDS, ids_round_a_text(config.post_processor), strict=True):
            if stated.get(setting, kind.settings[setting]) != bool(ids):
                yield f"{setting}: {_ONLY_IN_4}; the template is that of {source}"
    is_spared = isinstance(config.model, s.BPE) and not kind.is_in_python and not stated.get(CLEAN_UP_BPE)
    if (stated.get(CLEAN_UP) and is_spared) or (CLEAN_UP not in stated and cleans_up(config.decoder)):
        yield f"{CLEAN_UP}: {_ONLY_IN_4}; decoding is that of {source}"


def _words(stages: Stages, tokens: list[s.AddedToken]) -> list[list[str]]:
    sections = stages.sections()
    plan = plan_splitter(tokens, sections["normalizer"], sections["pre_tokenizer"])
    splitter = Splitter(serialize(plan), None, serialize(Tuning()))
    texts = (*_PROBES, *(f"a  {token.content}  b" for token in tokens))
    return [[word for word, _, _ in splitter.words(text)] for text in texts]
