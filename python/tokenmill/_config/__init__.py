"""From the bytes of a tokenizer.json to a typed description of it, and back."""
