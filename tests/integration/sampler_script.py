"""Run by `accelerate launch`. Writes the batches that this process gets, in whole and resumed runs."""

import json
import sys
from pathlib import Path

from accelerate import Accelerator
from torch.utils.data import DataLoader

import tokenmill.corpus

accelerator, folder, budget = Accelerator(cpu=True), Path(sys.argv[1]), int(sys.argv[2])
data = tokenmill.corpus.open_shards(folder)


def prepared(batches):
    return accelerator.prepare(DataLoader(range(len(data)), batch_sampler=batches))


def epochs(count, loader):
    return [[batch.tolist() for batch in loader] for _ in range(count)]


found = {"processes": accelerator.num_processes, "whole": epochs(3, prepared(data.batches(budget)))}
batches = data.batches(budget)
batches.set_epoch(1)
found["by a slice"] = epochs(2, prepared(batches[5 * accelerator.num_processes :]))
loader = prepared(data.batches(budget))
loader.set_epoch(1)
found["by skipping"] = epochs(1, accelerator.skip_first_batches(loader, 5))
(folder / f"{accelerator.process_index}.json").write_text(json.dumps(found))
