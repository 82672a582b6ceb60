"""Where a tokenizer's bytes come from, and what the files beside them state."""
