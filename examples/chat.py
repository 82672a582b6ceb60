"""From conversations with tool calls, in JSON Lines, to packed batches and a tiny causal model.

python examples/chat.py conversations.jsonl output/
"""

import functools
import sys
from pathlib import Path

import torch
from torch.utils.data import DataLoader
from transformers import LlamaConfig, LlamaForCausalLM

import tokenmill.corpus

# The model's own template writes no tools.
TEMPLATE = """\
{% if tools %}<|im_start|>tools\n{{ tools | tojson }}<|im_end|>\n{% endif %}
{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}\
{% for call in message.tool_calls %}<call>{{ call.function | tojson }}</call>{% endfor %}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"""


def main(conversations: Path, output: Path) -> None:
    torch.manual_seed(0)
    tok = tokenmill.load("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenmill.corpus.shard(tok, conversations, output, "parquet", field="messages", chat_template=TEMPLATE)

    data = tokenmill.corpus.open_shards(output).shuffled(0)
    train, valid = data[:-4], data[-4:]
    pack = functools.partial(tokenmill.pack, max_length=256, overlong="drop", return_tensors="pt")

    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=tok.vocab_size, **sizes))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    for step, batch in enumerate(DataLoader(train, batch_sampler=train.batches(256), collate_fn=pack)):
        loss = model(**batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"step {step}: loss {loss.item():.4f}")

    with torch.no_grad():
        print(f"held out, packed: {model(**pack(valid)).loss.item():.6f}")
        print(f"held out, padded: {model(**tok.collator('input_ids')(valid)).loss.item():.6f}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
