"""From a typed config to a running engine, the options of its calls, and their results."""
