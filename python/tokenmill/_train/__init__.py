"""Makes vocabularies.

From the bottom up: `counting` turns texts into counted words, and `trainers` turns those into a model.
`blueprint` and `presets` describe all of a tokenizer but its vocabulary. `training`, `extension`,
`pruning` and `alphabet` each give a whole tokenizer, as a bundle.
"""
