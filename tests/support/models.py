"""A small model's files: in a folder, or on a Hub at a loopback address."""

import contextlib
import hashlib
import http.server
import json
import threading

from .corpora import write

SPECIAL = ["<unk>", "<s>", "<|endoftext|>", "<|im_end|>", "<img>"]
_COMMIT = "c" * 40


def added(content, special=True, **flags):
    plain = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": not special}
    return {"content": content, "special": special} | plain | flags


def word_level(special=SPECIAL, ordinary=("a", "b", "c", "<bare>")):
    vocab = {token: id for id, token in enumerate([*special, *ordinary])}
    return {
        "added_tokens": [{"id": vocab[token]} | added(token) for token in special],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": vocab, "unk_token": "<unk>"},
    }


def as_text(files):
    files = {"tokenizer.json": word_level()} | files
    return {name: json.dumps(it) if isinstance(it, dict) else it for name, it in files.items()}


def model_folder(folder, files):
    for name, text in as_text(files).items():
        write(folder / name, text)
    return folder


CONFIG, TOKEN_MAP = "tokenizer_config.json", "special_tokens_map.json"
SAID = "{{ messages[0].content }}"
# The ways in which releases of transformers have stored things.
FORMS = {
    "strings": {CONFIG: {"eos_token": "<|im_end|>", "pad_token": "<img>", "bos_token": None}},
    "objects": {CONFIG: {"eos_token": {"__type": "AddedToken"} | added("<|im_end|>")}},
    "the map wins": {CONFIG: {"eos_token": "<s>"}, TOKEN_MAP: {"eos_token": added("<|im_end|>")}},
    "the map alone": {TOKEN_MAP: {"pad_token": "<img>", "additional_special_tokens": ["<x>"]}},
    "a stale map": {
        CONFIG: {"eos_token": "<s>", "added_tokens_decoder": {}},
        TOKEN_MAP: {"eos_token": "<img>"},
    },
    "added by the config": {
        CONFIG: {
            "eos_token": "<|eot|>",
            "added_tokens_decoder": {"10": added("<|eot|>", lstrip=True), "9": added("new", False)},
        }
    },
    "added by the old file": {
        CONFIG: {"eos_token": "<|eot|>"},
        "added_tokens.json": {"<|eot|>": 10, "new": 9},
    },
    "added by a role": {CONFIG: {"mask_token": "<x>", "pad_token": "<bare>", "eos_token": "<|eot|>"}},
    "other names": {
        CONFIG: {
            "image_token": "<img>",
            "extra_special_tokens": {"audio_token": "<x>", "stop": "<|im_end|>"},
            "additional_special_tokens": ["<|eot|>"],
            "chat_template": "{{ image_token }}{{ audio_token }}{{ stop }}{{ bos_token }}" + SAID,
        }
    },
    "a list of templates": {
        CONFIG: {
            "chat_template": [
                {"name": "default", "template": "one" + SAID},
                {"name": "rag", "template": "two" + SAID},
            ]
        }
    },
    "files of templates": {
        CONFIG: {"chat_template": "stale"},
        "chat_template.jinja": "one\r\n" + SAID,
        "additional_chat_templates/rag.jinja": "two" + SAID,
    },
    "call defaults": {
        CONFIG: {
            "model_max_length": 3,
            "padding_side": "left",
            "truncation_side": "left",
            "pad_token": "<img>",
        }
    },
    "an old limit": {CONFIG: {"max_len": 3, "pad_token": "<img>"}},
}


@contextlib.contextmanager
def hub(files, cache):
    """Gives a client's environment. A file, or the key `api`, may be an HTTP status, and may be changed."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

        def do_GET(self):
            if self.path.startswith("/api/"):
                names = [{"rfilename": name} for name in as_text(files) if name != "api"]
                answer = files.get("api") or json.dumps({"id": "a/b", "sha": _COMMIT, "siblings": names})
            else:
                # As some mirrors do, it refuses a file that it lacks.
                answer = as_text(files).get(self.path.split("/", 5)[5], 403)
            status, body = (answer, b"") if isinstance(answer, int) else (200, answer.encode())
            self.send_response(status)
            self.send_header("Content-Length", len(body))
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("X-Repo-Commit", _COMMIT)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            address = f"http://127.0.0.1:{server.server_port}"
            yield {"HF_ENDPOINT": address, "HF_HUB_CACHE": str(cache), "NO_PROXY": "127.0.0.1"}
        finally:
            server.shutdown()
