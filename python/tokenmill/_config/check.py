"""A document to a typed config, with all of its faults at once."""

from collections.abc import Iterator

import msgspec

from .._core import check_pattern
from ..errors import ConfigError
from . import schema
from .document import SECTIONS, Document
from .schema import Config

_FAULTS_SHOWN = 50


def check(document: Document) -> Config | None:
    """Adds to the document's faults, and gives no config if it has any."""
    try:
        config = msgspec.convert(document.root, Config)
    except msgspec.ValidationError:
        document.faults += _faults_by_section(document)
        return None
    for processor in schema.flatten(config.post_processor):
        if isinstance(processor, schema.TemplateProcessing):
            document.faults += _template_faults(processor)
    return None if document.faults else config


def check_patterns(document: Document) -> None:
    """For a file that has failed, since the core compiles every pattern anyway and stops at the first."""
    for path, node in (component for section in SECTIONS for component in document.components(section)):
        match node:
            case {"type": "Split" | "Replace", "pattern": {"Regex": str(source)}}:
                try:
                    check_pattern(source)
                except ConfigError as error:
                    document.faults.append(f"{path}: {error}")


def _faults_by_section(document: Document) -> list[str]:
    faults = []
    for field in msgspec.structs.fields(Config):
        for path, part in _parts(document, field.encode_name):
            try:
                msgspec.convert(part, field.type)
            except msgspec.ValidationError as error:
                cause, _, place = str(error).partition(" - at `$")
                faults.append(f"{path}{place.removesuffix('`')}: {cause:.300}")
    return faults[:_FAULTS_SHOWN]


def _parts(document: Document, section: str) -> Iterator[tuple[str, object]]:
    """A section as parts that can each be checked alone: a sequence comes without its components."""
    if section in SECTIONS and isinstance(document.root.get(section), dict):
        key = SECTIONS[section]
        for path, node in document.components(section):
            if isinstance(members := node.get(key), list):
                empty = {"type": "Sequence", key: []}
                node = node | {key: [empty if isinstance(member, dict) else member for member in members]}
            yield path, node
    elif section in document.root:
        yield section, document.root[section]


def _template_faults(template: schema.TemplateProcessing) -> list[str]:
    texts = (piece["Sequence"].id for piece in template.single + template.pair if "Sequence" in piece)
    return [f"post_processor: a Sequence is A or B, not {text!r}" for text in texts if text not in ("A", "B")]
