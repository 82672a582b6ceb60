"""Saves a tokenizer as the folder that transformers' `AutoTokenizer` reads."""

import contextlib
import json
import os
import re
import warnings
from pathlib import Path

import msgspec

from .._config.document import Json
from .._engine.compile import Compiled
from .._engine.templates import sets_type_ids
from .._files import write_atomically
from ..errors import ConfigError
from .roles import CONVENTIONS, CallDefaults, Companions, side
from .settings import CONFIG, FILES, TEMPLATE, TEMPLATES, Settings, named_templates_in, read_folder


def save_folder(path: str, compiled: Compiled, roles: dict[str, int], companions: Companions) -> None:
    folder = Path(path)
    folder.mkdir(parents=True, exist_ok=True)
    present = [name for name in (*FILES, *named_templates_in(path)) if (folder / name).exists()]
    files = {"tokenizer.json": compiled.export()}
    settings = _settings(compiled, roles, companions)
    named = Settings(companions).special_contents() if compiled.config.rules else []
    if lacking := [token for token in named if compiled.engine.token_to_id(token) is None]:
        fact = f"its config names tokens that the tokenizer lacks, such as {lacking[0]!r:.80}"
        warnings.warn(f"{path}: {fact}, and loading the folder will add them", stacklevel=3)
    if not _came_from(path, companions):
        # A model's own class would build its own pipeline, and may need files that are not here.
        settings["tokenizer_class"] = "PreTrainedTokenizerFast"
        settings.pop("auto_map", None)
    if all(re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII) for name in companions.chat_templates):
        for name, template in companions.chat_templates.items():
            files[TEMPLATE if name == "default" else f"{TEMPLATES}/{name}.jinja"] = template.encode()
    else:
        templates = companions.chat_templates.items()
        settings["chat_template"] = [{"name": name, "template": template} for name, template in templates]
    text = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
    files[CONFIG] = text.encode(errors="backslashreplace")

    if present and companions == Companions():
        # Nothing here could take the place of what these state.
        if present != [CONFIG] or (folder / CONFIG).read_bytes() != files[CONFIG]:
            message = f"{path}: {', '.join(present)} stayed, and will apply to the tokenizer that was saved"
            warnings.warn(message, stacklevel=3)
        files, present = {"tokenizer.json": files["tokenizer.json"]}, []
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        write_atomically(folder / name, content)
    for name in present:
        if name.endswith(".jinja") and name not in files:
            os.unlink(folder / name)


def _came_from(folder: str, companions: Companions) -> bool:
    if "tokenizer_class" in json.loads(companions.other_settings):
        with contextlib.suppress(ConfigError):
            return read_folder(folder).companions.other_settings == companions.other_settings
    return False


def _settings(compiled: Compiled, roles: dict[str, int], companions: Companions) -> Json:
    ids = dict(compiled.engine.added_ids())
    added = {ids[it.content]: it for it in compiled.config.added_tokens if it.content in ids}
    settings: Json = json.loads(companions.other_settings) | dict.fromkeys(companions.vacant_roles)
    for role, id in roles.items():
        # Once stated, a role would make its token an added one, and be a variable of the templates.
        if id in added and not any(role in template for template in companions.chat_templates.values()):
            settings[role] = added[id].content
    settings |= {name: token for name, token in companions.special_tokens.items() if name in CONVENTIONS}
    named = {name: token for name, token in companions.special_tokens.items() if name not in CONVENTIONS}
    if companions.unnamed_special_tokens:
        settings["additional_special_tokens"] = list(companions.unnamed_special_tokens)
    if named:
        settings["extra_special_tokens"] = named

    defaults = companions.call_defaults or CallDefaults()
    stated = {
        "model_max_length": defaults.max_length,
        "padding_side": side(defaults.pads_left),
        "truncation_side": side(defaults.truncates_left),
    }
    settings |= {key: value for key, value in stated.items() if value is not None}
    if sets_type_ids(compiled.config.post_processor):
        settings.setdefault("model_input_names", ["input_ids", "token_type_ids", "attention_mask"])
    # With this, readers pass over the older files that the folder may hold.
    settings["added_tokens_decoder"] = {
        id: {key: value for key, value in msgspec.structs.asdict(added[id]).items() if key != "id"}
        for id in sorted(added)
    }
    return settings
