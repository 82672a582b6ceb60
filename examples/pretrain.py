"""Two ranks train a tiny model on two mixed sources. Kill them at any moment, and the same command goes on
with exactly the next batch.

torchrun --nproc-per-node 2 examples/pretrain.py tokenizer.json web.jsonl code.jsonl output/ 1000
"""

import sys
import zlib
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader

import tokenmill
from tokenmill import corpus

LENGTH = 32


def main(tokenizer: Path, web: Path, code: Path, output: Path, steps: int) -> None:
    dist.init_process_group("gloo")
    rank, world_size, tok = dist.get_rank(), dist.get_world_size(), tokenmill.load(tokenizer)
    # The ranks share this work too. On a second run it only checks what is there.
    for name, files in {"web": web, "code": code}.items():
        corpus.shard(tok, files, output / name, "megatron", eos=True, rank=rank, world_size=world_size)
    dist.barrier()

    sources = [corpus.open_shards(output / name).windows(LENGTH + 1) for name in ("web", "code")]
    data = corpus.mix(sources, [0.8, 0.2], size=10**11, seed=0)
    batches = data.batches(8 * (LENGTH + 1), rank=rank, world_size=world_size)

    torch.manual_seed(0)
    model = nn.Sequential(nn.Embedding(tok.vocab_size, 16), nn.Linear(16, tok.vocab_size))
    optimizer, done = torch.optim.AdamW(model.parameters(), lr=2e-2), 0
    if (checkpoint := output / "checkpoint.pt").exists():
        weights, moments, done = torch.load(checkpoint)
        model.load_state_dict(weights)
        optimizer.load_state_dict(moments)
    shared = nn.parallel.DistributedDataParallel(model)

    # The number of steps is all the state that the data has.
    for step, batch in enumerate(DataLoader(data, batch_sampler=batches[done:steps]), done):
        ids = batch["input_ids"]
        loss = nn.functional.cross_entropy(shared(ids[:, :-1]).transpose(1, 2), ids[:, 1:])
        print(
            f"rank {rank}, step {step}: batch {zlib.crc32(ids.numpy()):08x}, loss {loss.item():.4f}",
            flush=True,
        )
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if rank == 0:
            torch.save((model.state_dict(), optimizer.state_dict(), step + 1), draft := output / "draft.pt")
            draft.replace(checkpoint)
    dist.destroy_process_group()


if __name__ == "__main__":
    tokenizer, web, code, output = map(Path, sys.argv[1:5])
    main(tokenizer, web, code, output, int(sys.argv[5]))
