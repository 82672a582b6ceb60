"""What transformers' classes make of a model's files. Where its releases 4.57 and 5 differ, 4.57 counts.

`table` has the classes as data, with their `stages` and `languages`. `naming` finds a model's, and `values`
reads its config. Without a tokenizer.json, `building` puts it round what `vocabulary`, `pieces`, `esm` or
`letters` has read. With one, `beside` applies what counts beside it. `five` notes where 5 differs.
"""
