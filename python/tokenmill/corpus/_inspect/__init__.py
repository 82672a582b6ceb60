"""What is odd in a tokenizer, and how well it fits a corpus."""

# Stored pickles find these here.
from .inspection import inspect
from .report import FastPath, MovedToken, Report, Role

__all__ = ["FastPath", "MovedToken", "Report", "Role", "inspect"]
