"""From a FASTA file to a tokenizer, shards, and a tiny masked language model.

python examples/proteins.py proteins.fasta.gz output/
"""

import sys
from pathlib import Path

import torch
from torch.utils.data import DataLoader
from transformers import BertConfig, BertForMaskedLM

import tokenmill.corpus


def main(fasta: Path, output: Path) -> None:
    torch.manual_seed(0)
    tok = tokenmill.corpus.train(fasta, 128, preset="sequences")
    tok.save(f"{output}/tokenizer/")
    tokenmill.corpus.shard(tok, fasta, output / "shards", "megatron")

    data = tokenmill.corpus.open_shards(output / "shards")
    collate = tok.collator("input_ids", mlm_probability=0.15, max_length=128, crop="random")
    batches = data.batches(max_tokens=1024, seed=0, max_length=128)
    loader = DataLoader(data, batch_sampler=batches[:40], collate_fn=collate, num_workers=2)

    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = BertForMaskedLM(BertConfig(vocab_size=tok.vocab_size, pad_token_id=tok.pad_token_id, **sizes))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    for step, batch in enumerate(loader):
        loss = model(**batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"step {step}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
