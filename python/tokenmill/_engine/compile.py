"""From the bytes of a tokenizer.json to a running engine."""

import contextlib
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from .._config import legacy, read, repair
from .._config.check import check, check_patterns
from .._config.document import Document
from .._config.repair_template import repair_templates
from .._config.rules import NO_RULES, Rules
from .._config.schema import BPE, AddedToken, Config, Model, Unigram
from .._core import Decoder, Engine, Options, Splitter, Template, respell_scores
from .._core import Model as CoreModel
from .._serialize import serialize
from ..errors import ConfigError
from .plan import Tuning, plan_decoder, plan_model, splitter_of
from .templates import plan_templates


class Parts(NamedTuple):
    splitter: Splitter
    model: CoreModel
    template: Template
    decoder: Decoder


class Compiled(msgspec.Struct, frozen=True):
    """A config and its engine."""

    config: Config
    engine: Engine
    # Unigram scores are to be read with correct rounding, because a live tokenizer wrote them.
    exact_scores: bool
    parts: Parts
    tuning: Tuning

    def changed(self, **sections: Any) -> "Compiled":
        """With other sections of the config. Only the parts that they belong to are compiled again."""
        config = replace(self.config, **sections)
        if (rules := config.rules) and "normalizer" in sections:
            config = replace(config, rules=(rules := replace(rules, normalizer=None)))
        if rules and "decoder" in sections:
            config = replace(config, rules=replace(rules, decoder=None, decodes_runs_apart=False))
        return compile_config(config, exact_scores=self.exact_scores, tuning=self.tuning, previous=self)

    def with_tokens(self, tokens: list[AddedToken]) -> "Compiled":
        if rules := self.config.rules:
            # Whoever adds a token wants it matched.
            wanted = {token.content for token in tokens}
            rules = replace(rules, unmatched=[token for token in rules.unmatched if token not in wanted])
        return self.changed(added_tokens=self.config.added_tokens + tokens, rules=rules)

    def token_at(self, id: int) -> str | None:
        """An added token is spelled as its content, and never normalized."""
        return next((token for token, it in self.engine.added_ids() if it == id), self.engine.id_to_token(id))

    def moved_tokens(self) -> list[tuple[AddedToken, int]]:
        """The added tokens whose stated id is not their true one, each with the latter."""
        ids = dict(self.engine.added_ids())
        tokens = self.config.added_tokens
        return [
            (token, ids[token.content]) for token in tokens if ids.get(token.content, token.id) != token.id
        ]

    def dump(self) -> bytes:
        """Format 1.0 and any rules of another format, to be read again with the same `exact_scores`."""
        return serialize(self._with_true_ids())

    def export(self) -> bytes:
        """Format 1.0, from which any reader gets these results, but for the `differences` of the rules."""
        config = replace(self._with_true_ids(), rules=msgspec.UNSET)
        if self.exact_scores and isinstance(config.model, Unigram):
            table = respell_scores(bytes(config.model.vocab).decode())
            config = replace(config, model=replace(config.model, vocab=msgspec.Raw(table.encode())))
        return serialize(config)

    def _with_true_ids(self) -> Config:
        ids = dict(self.engine.added_ids())
        tokens = [replace(token, id=ids.get(token.content, token.id)) for token in self.config.added_tokens]
        return replace(self.config, added_tokens=tokens)


def compile_config(
    config: Config,
    *,
    exact_scores: bool = False,
    tuning: Tuning | None = None,
    previous: Compiled | None = None,
) -> Compiled:
    """Shares with `previous` each part that would come out the same."""
    tuning = tuning or Tuning.from_environment()

    def kept(*sections: str) -> Parts | None:
        if previous is None or (previous.tuning, previous.exact_scores) != (tuning, exact_scores):
            return None
        before, now = ([getattr(it, section) for section in sections] for it in (previous.config, config))
        return previous.parts if before == now else None

    rules, old_rules = config.rules or NO_RULES, (previous and previous.config.rules) or NO_RULES
    if (old := kept("model")) and (rules.model, rules.equal_ranks) == (
        old_rules.model,
        old_rules.equal_ranks,
    ):
        model = old.model
    else:
        model = compile_model(config.model, exact_scores, rules)
    if old := kept("added_tokens", "normalizer", "pre_tokenizer", "model", "rules"):
        splitter = old.splitter
    else:
        splitter = Splitter(serialize(splitter_of(config)), model, serialize(tuning))
    if old := kept("post_processor"):
        template = old.template
    else:
        template = Template(serialize(plan_templates(config.post_processor)))
    old = kept("decoder", "rules")
    decoder = old.decoder if old else Decoder(serialize(plan_decoder(config.decoder, rules)))
    parts = Parts(splitter, model, template, decoder)
    engine = Engine(*parts, serialize(tuning), previous.engine if previous else None)
    return Compiled(config, engine, exact_scores, parts, tuning)


def compile_model(model: Model, exact_scores: bool, rules: Rules = NO_RULES) -> CoreModel:
    merges = model.merges if isinstance(model, BPE) else b"[]"
    return CoreModel(serialize(plan_model(model, exact_scores, rules)), model.vocab, merges)


def compile_file(
    data: bytes, name: str, *, strict: bool = False, exact_scores: bool = False
) -> tuple[Compiled, Document]:
    """Also gives the document, for its repairs and roles. `name` stands for the file in errors."""
    try:
        document = read.read(data)
        if document.root.get("version") == "2.0":
            from .._config import format2

            format2.downgrade(document)
        legacy.upgrade(document)
        repair.repair(document)
        repair_templates(document, _encode_literal)
        compiled = _compile_document(document, data, exact_scores)
        faults = document.faults + (document.repairs if strict else [])
        if compiled is None or faults:
            note = "" if document.faults else "strict=True refuses these repairs:"
            raise ConfigError(faults[0] if len(faults) == 1 and not note else "\n- ".join([note, *faults]))
    except ConfigError as error:
        raise ConfigError(f"{name}: {error}") from None
    return compiled, document


def _compile_document(document: Document, data: bytes, exact_scores: bool) -> Compiled | None:
    if config := check(document):
        # The core stops at its first fault. What follows lists them all, or fails in the same way.
        with contextlib.suppress(ConfigError):
            return compile_config(config, exact_scores=exact_scores)
    from .._config.tables import examine_tables

    read.check_utf8(data)
    check_patterns(document)
    examine_tables(document)
    config = None if document.faults else check(document)
    return compile_config(config, exact_scores=exact_scores) if config else None


def _encode_literal(document: Document, text: str) -> tuple[list[int], list[str]]:
    bare = Document(document.root | {"post_processor": None})
    compiled = _compile_document(bare, b"", exact_scores=False)
    if compiled is None:
        # The same faults are found again when the whole document is checked.
        return [], []
    out: dict[str, Any] = {}
    options = Options(b'{"columns": ["input_ids"], "tokens": true}')
    try:
        compiled.engine.encode(out, [text], None, options, 1, 0)
    except ValueError as error:
        raise ConfigError(f"post_processor: the literal {text!r} cannot be encoded: {error}") from None
    return out["input_ids"].tolist(), out["tokens"]
