"""A document to a typed config, with all of its faults at once."""

import msgspec

from . import schema
from .document import Document
from .schema import Config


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


def _faults_by_section(document: Document) -> list[str]:
    faults = []
    for field in msgspec.structs.fields(Config):
        try:
            if field.name in document.root:
                msgspec.convert(document.root[field.name], field.type)
        except msgspec.ValidationError as error:
            cause, _, place = str(error).partition(" - at `$")
            faults.append(f"{field.name}{place.removesuffix('`')}: {cause:.300}")
    return faults


def _template_faults(template: schema.TemplateProcessing) -> list[str]:
    texts = (piece["Sequence"].id for piece in template.single + template.pair if "Sequence" in piece)
    return [f"post_processor: a Sequence is A or B, not {text!r}" for text in texts if text not in ("A", "B")]
