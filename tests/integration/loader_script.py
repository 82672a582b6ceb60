"""Runs a DataLoader while its parent encodes on threads, and prints what the workers did as JSON."""

import json
import os
import sys
import threading

import torch

import tokenmill


def thread_count():
    return len(os.listdir("/proc/self/task")) if os.path.isdir("/proc/self/task") else 0


class Watched:
    def __init__(self, collate):
        self.collate = collate

    def __call__(self, samples):
        before = thread_count()
        batch = self.collate(samples)
        return batch, thread_count() - before, tokenmill._runtime.default_threads()


def main(start_method, tokenizer, texts_file):
    tok = tokenmill.load(tokenizer)
    with open(texts_file) as file:
        texts = json.load(file)
    tok.encode_batch(texts, threads=2)
    is_done = threading.Event()

    def keep_encoding():
        while not is_done.is_set():
            tok.encode_batch(texts, threads=2)

    threading.Thread(target=keep_encoding).start()
    loader = torch.utils.data.DataLoader(
        [{"text": text, "row": row} for row, text in enumerate(texts)],
        batch_size=len(texts) // 2,
        collate_fn=Watched(tok.collator("text", causal=True)),
        num_workers=2,
        persistent_workers=True,
        multiprocessing_context=start_method,
    )
    try:
        for _ in range(2):
            for batch, new_threads, allowed_threads in loader:
                rows = [labels[labels >= 0].tolist() for labels in batch["labels"]]
                print(json.dumps([batch["row"].tolist(), rows, new_threads, allowed_threads]))
    finally:
        is_done.set()


if __name__ == "__main__":
    main(*sys.argv[1:])
