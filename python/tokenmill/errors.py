"""The errors and warnings of tokenmill."""

__all__ = ["ConfigError", "EncodeError", "RepairWarning", "TokenmillError"]


class TokenmillError(ValueError):
    """The base of every error that bad input causes."""


class ConfigError(TokenmillError):
    """A tokenizer cannot be loaded. The message names the file and each fault in it."""


class EncodeError(TokenmillError):
    """A text cannot be encoded as asked. The message names the row."""


class RepairWarning(UserWarning):
    """A file was loaded with repairs, which the message lists."""
