"""How earlier releases read the same files. Manifests of shards know a tokenizer by the hash of that."""

from collections.abc import Iterator

from msgspec.structs import replace

from .._config import schema as s

_CLEANED_IN_GGUF = (" ?", " !", " .", " ,", " ' ", " 's", " 'm", " 're", " 've")


def former_configs(config: s.Config, in_file: s.Config) -> Iterator[s.Config]:
    """They differ from `config` only in what decides no id: padding, truncation and decoding."""
    yield replace(config, padding=in_file.padding, truncation=in_file.truncation, decoder=in_file.decoder)
    if config.rules and config.rules.format == "GGUF":
        cleaning = (s.Replace({"String": text}, text.strip()) for text in _CLEANED_IN_GGUF)
        yield replace(config, decoder=s.Decoders([*s.flatten(config.decoder), *cleaning]))
