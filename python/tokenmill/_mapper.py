"""Stored pickles find the mapper here."""

from ._data.mapper import Mapper

__all__ = ["Mapper"]
