"""Stored pickles find `pack` here."""

from ._data.pack import pack

__all__ = ["pack"]
