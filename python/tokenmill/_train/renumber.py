"""The ids that a config states outside its model: in added tokens, templates and padding."""

from collections.abc import Callable

from msgspec.structs import replace

from .._config import schema

# From a token's spelling and id, as the config states them, to those that it is to state.
Change = Callable[[str, int], tuple[str, int]]


def renumber(config: schema.Config, change: Change) -> schema.Config:
    """Leaves added tokens alone, since they go by their content."""
    if padding := config.padding:
        token, id = change(padding.pad_token, padding.pad_id)
        padding = replace(padding, pad_token=token, pad_id=id)
    processor = config.post_processor and _processor(config.post_processor, change)
    return replace(config, padding=padding, post_processor=processor)


def stated_tokens(config: schema.Config) -> list[tuple[str, int]]:
    """What `renumber` would ask about."""
    found = []

    def note(token: str, id: int) -> tuple[str, int]:
        found.append((token, id))
        return token, id

    renumber(config, note)
    return found


def _processor(processor: schema.Processor, change: Change) -> schema.Processor:
    match processor:
        case schema.Processors(members):
            return schema.Processors([_processor(member, change) for member in members])
        case schema.BertProcessing() | schema.RobertaProcessing():
            return replace(processor, sep=change(*processor.sep), cls=change(*processor.cls))
        case schema.TemplateProcessing():
            entries = {name: _entry(entry, change) for name, entry in processor.special_tokens.items()}
            return replace(processor, special_tokens=entries)
    return processor


def _entry(entry: schema.SpecialToken, change: Change) -> schema.SpecialToken:
    pairs = list(map(change, entry.tokens + [entry.id] * len(entry.ids), entry.ids))
    return replace(entry, tokens=[token for token, _ in pairs], ids=[id for _, id in pairs])
