"""Puts the engine under a transformers tokenizer, by attributes on that one object and its backend."""
