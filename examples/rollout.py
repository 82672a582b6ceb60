"""Samples three turns from a real model, and scores the one row that holds them all, as a trainer would.

python examples/rollout.py
"""

from typing import Any

import torch
from transformers import AutoModelForCausalLM

import tokenmill

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = ["Name a tree.", "Where does it grow?", "Invent a word for that place."]
MOST_TOKENS = 24


def sample(model: Any, prompt: list[int]) -> tuple[list[int], list[float]]:
    options = {"do_sample": True, "top_k": 0, "output_logits": True, "return_dict_in_generate": True}
    ids = torch.tensor([prompt])
    done = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=MOST_TOKENS, **options)
    sampled = done.sequences[0, len(prompt) :]
    return sampled.tolist(), torch.cat(done.logits).log_softmax(-1)[range(len(sampled)), sampled].tolist()


@torch.no_grad()  # type: ignore[untyped-decorator, unused-ignore]
def main() -> None:
    torch.manual_seed(0)
    tok, model = tokenmill.load(MODEL), AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    messages: list[dict[str, Any]] = []
    for question in QUESTIONS:
        messages.append({"role": "user", "content": question})
        prompt = tok.encode_chat([messages], None, add_generation_prompt=True, max_length=4096)[0]
        ids, logprobs = sample(model, prompt.tolist())
        messages.append(
            {"role": "assistant", "content": tok.decode(ids), "token_ids": ids, "logprobs": logprobs}
        )
        print(f"{question} {tok.decode(ids)!r}")

    batch = tok.collator("messages")([messages])
    # Each position predicts the next token.
    labels, sampled_with = batch["labels"][0, 1:], batch["logprobs"][0, 1:]
    is_sampled = labels != -100
    scores = model(batch["input_ids"]).logits[0, :-1].log_softmax(-1)[is_sampled, labels[is_sampled]]
    difference = (scores - sampled_with[is_sampled]).abs().max()
    print(f"{len(scores)} sampled tokens; the largest difference in log-probability is {difference:.6f}")


if __name__ == "__main__":
    main()
