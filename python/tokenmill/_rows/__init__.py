"""The one path from records to a batch.

`records` reads them, `encode` makes `Rows`, and `line` labels, crops and masks those. They end padded in
`collate`, packed in `pack`, as columns in `mapper`, or on disk as shards.
"""
