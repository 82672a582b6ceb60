"""Training data: collating, mapping, packing and token budgets."""
