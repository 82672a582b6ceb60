"""Run as a program by a Python that has transformers: what AutoTokenizer gives for each request on its input.

It imports nothing of tokenmill's, so that each release of transformers can have an environment of its own.
"""

import json
import sys

ROLES = ("bos", "eos", "unk", "pad", "mask", "cls", "sep")
PAIR = ("Hello there", "A b")


def observe(folder, arguments, texts):
    import transformers

    tok = transformers.AutoTokenizer.from_pretrained(folder, **arguments)
    seen = {f"{role}_token_id": getattr(tok, f"{role}_token_id") for role in ROLES}
    seen |= {"padding_side": tok.padding_side, "truncation_side": tok.truncation_side}
    seen["model_max_length"] = tok.model_max_length if tok.model_max_length < 2**62 else None
    seen["vocab_size"] = max(tok.get_vocab().values()) + 1
    seen["fields"] = "token_type_ids" in tok("a")
    pair = tok(*PAIR, return_token_type_ids=True)
    seen["pair"] = [pair["input_ids"], pair["token_type_ids"]]
    if getattr(tok, "tgt_lang", None):
        seen["labels"] = tok(text_target=PAIR[0])["input_ids"]
    for at, text in enumerate(texts):
        seen[f"ids {at}"] = ids = tok.encode(text)
        for skip in (False, True):
            seen[f"text {at} {skip}"] = [ids, tok.decode(ids, skip_special_tokens=skip)]
    return seen


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        try:
            answer = observe(*json.loads(line))
        except Exception as error:
            answer = {"error": repr(error)}
        print(json.dumps(answer), file=answers, flush=True)
