"""Trains a tokenizer on files."""
