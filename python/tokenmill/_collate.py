"""Stored pickles find the collator here."""

from ._data.collate import Collator

__all__ = ["Collator"]
