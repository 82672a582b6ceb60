"""Seeded random tokenizer.json files that mix every component, option and model."""

import base64
import struct

from tokenizers.pre_tokenizers import ByteLevel

from .texts import FRAGMENTS

PREFIX = r"[^\r\n\p{L}\p{N}]?"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
SPACES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
WORD_PATTERNS = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "llama3": rf"{CONTRACTIONS}|{PREFIX}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*{SPACES}",
    "qwen2": rf"{CONTRACTIONS}|{PREFIX}\p{{L}}+|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*{SPACES}",
    "qwen3.5": rf"{CONTRACTIONS}|{PREFIX}[\p{{L}}\p{{M}}]+|\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*{SPACES}",
    "o200k": rf"{PREFIX}{UPPER}*{LOWER}+{CONTRACTIONS}?|{PREFIX}{UPPER}+{LOWER}*{CONTRACTIONS}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*{SPACES}",
    "tekken": rf"{PREFIX}{UPPER}*{LOWER}+|{PREFIX}{UPPER}+{LOWER}*|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*{SPACES}",
    "clip": r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+",
    "deepseek": r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    rf"| ?[\p{{P}}\p{{S}}]+[\r\n]*{SPACES}",
}
DEEPSEEK_PATTERNS = [r"\p{N}{1,3}", "[一-龥぀-ゟ゠-ヿ]+", WORD_PATTERNS["deepseek"]]
OTHER_PATTERNS = [
    r"\s+", r" {2,}", r"\d", r"\p{N}{1,3}", r"\w+", r"[\w]+", r"\S", r".", r"(?m).", r"^a", r"b$", r"\h+", r"a|ab|abc",
    r"(?!.*>)", r"(?=[^ ]*c)", r"(?i)ß|é", r"a{1,2}+", r"[一-龥぀-ゟ゠-ヿ]+", r"\p{Lu}\p{Ll}*", r"(?<=a)b", r"[^\s\p{L}]+",
    r"\b", r"a*", r"(ab)+?c?", r"\[[^\]]+]|Br?|Cl?|\(|\)|\.|=|#|-|\+|\\|\/|:|~|@|\?|>|\*|\$|\%[0-9]{2}|[0-9]", "ab",
]  # fmt: skip
MATCHING_NOTHING = [r"(?!.*>)", r"(?=[^ ]*c)", r"\b", r"a*"]
BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
SPELL_BYTES = ByteLevel(add_prefix_space=False, use_regex=False)
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def split_on(pattern, behavior="Isolated", invert=False):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": invert}


def charsmap(rules):
    """SentencePiece's double-array trie for `rules`, with one block of 256 units for each node."""
    strings, units = b"", {0: 256 << 10}
    blocks = {b"": 256}
    for key, replacement in sorted(rules.items()):
        for end in range(1, len(key.encode()) + 1):
            path = key.encode()[:end]
            at = blocks[path[:-1]] ^ path[-1]
            block = blocks.setdefault(path, 256 * (len(blocks) + 1))
            units[at] = units.get(at, 0) | path[-1] | (at ^ block) << 10
        units[at] |= 0x100
        units[block] = 0x8000_0000 | len(strings)
        strings += replacement.encode() + b"\0"
    array = [units.get(at, 0) for at in range(256 * (len(blocks) + 1))]
    return base64.b64encode(struct.pack(f"<{len(array) + 1}I", 4 * len(array), *array) + strings).decode()


class Generator:
    def __init__(self, rng):
        self.rng = rng
        # The pieces that this pipeline's tokens and texts are made of.
        self.alphabet = [*rng.sample(FRAGMENTS, 10), " ", " ", "a", "b", "c", "\n"]
        self.marker = rng.choice("▁▁▁▁_a ")

    def flag(self, chance=0.5):
        return self.rng.random() < chance

    def flags(self, *names, chance=0.5):
        return {name: self.flag(chance) for name in names}

    def word(self, least=1, most=3):
        return "".join(self.rng.choices(self.alphabet, k=self.rng.randint(least, most)))

    def text(self, extra=()):
        pool = self.alphabet + list(extra) + self.rng.sample(FRAGMENTS, 2) + ["ab cab", "ca\nbc"]
        return "".join(self.rng.choices(pool, k=self.rng.choice([0, 1, 2, 5, 12, 12, 30, 30, 200])))

    def pattern(self):
        if self.flag(0.3):
            return {"String": self.rng.choice([" ", self.word(1, 1)])}
        return {"Regex": self.rng.choice(list(WORD_PATTERNS.values()) if self.flag(0.4) else OTHER_PATTERNS)}

    def nest(self, one, key, most=3):
        def node(depth):
            if self.flag(0.5 / 3**depth):
                return {"type": "Sequence", key: [node(depth + 1) for _ in range(self.rng.randint(0, most))]}
            return one()

        return None if self.flag(0.2) else node(0)

    def one_of(self, **kinds):
        kind = self.rng.choice(list(kinds))
        return {"type": kind.rstrip("_"), **kinds[kind]()}

    def normalizer(self):
        def rules():
            keys = [key for key in [*self.alphabet, self.word(2, 2)] if "\0" not in key and self.flag(0.3)]
            return {key: self.word(0, 2).replace("\0", "") for key in keys}

        return self.one_of(
            **dict.fromkeys(
                ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel"], dict
            ),
            BertNormalizer=lambda: (
                self.flags("clean_text", "handle_chinese_chars", "lowercase")
                | {"strip_accents": self.rng.choice([None, True, False])}
            ),
            Strip=lambda: self.flags("strip_left", "strip_right"),
            Prepend=lambda: {"prepend": self.rng.choice([self.marker, self.word(1, 2)])},
            Replace=lambda: {"pattern": self.pattern(), "content": self.word(0, 2)},
            Replace_=lambda: {"pattern": {"String": " "}, "content": self.marker},
            Replace__=lambda: {"pattern": {"Regex": self.rng.choice([r"\s+", " {2,}"])}, "content": " "},
            Precompiled=lambda: {"precompiled_charsmap": charsmap(rules())},
        )

    def byte_level(self):
        return self.flags("add_prefix_space", "trim_offsets") | self.flags("use_regex", chance=0.7)

    def metaspace(self):
        scheme = self.rng.choice(["always", "first", "never"])
        return {"replacement": self.marker, "prepend_scheme": scheme, "split": self.flag()}

    def split(self):
        return {"pattern": self.pattern(), "behavior": self.rng.choice(BEHAVIORS), "invert": self.flag(0.3)}

    def pre_tokenizer(self):
        return self.one_of(
            **dict.fromkeys(["Whitespace", "WhitespaceSplit", "BertPreTokenizer", "UnicodeScripts"], dict),
            ByteLevel=self.byte_level,
            Metaspace=self.metaspace,
            Metaspace_=self.metaspace,
            Split=self.split,
            Split_=self.split,
            Punctuation=lambda: {"behavior": self.rng.choice(BEHAVIORS)},
            Digits=lambda: self.flags("individual_digits"),
            CharDelimiterSplit=lambda: {"delimiter": self.word()[0]},
            FixedLength=lambda: {"length": self.rng.randint(1, 4)},
        )

    def byte_level_steps(self):
        """The shapes that real byte-level files have, which the scanner takes."""
        digits = [{"type": "Digits", **self.flags("individual_digits", chance=0.8)}] * self.flag(0.25)
        shapes = {
            "ByteLevel alone": [],
            "one pattern": [split_on(self.rng.choice(list(WORD_PATTERNS.values())))],
            "DeepSeek": [split_on(pattern) for pattern in DEEPSEEK_PATTERNS],
            "CLIP": [split_on(WORD_PATTERNS["clip"], "Removed", invert=True)],
        }
        [split] = self.rng.choices(list(shapes.values()), [3, 5, 1, 1])
        last = {"type": "ByteLevel", **self.byte_level(), "use_regex": not split or self.flag(0.2)}
        last["add_prefix_space"] &= not split or self.flag(0.2)
        return {"type": "Sequence", "pretokenizers": [*digits, *split, last]}

    def template(self):
        def pieces(texts):
            names = [*texts, *self.rng.choices(["<s>", "</s>", "two"], k=self.rng.randint(0, 3))]
            self.rng.shuffle(names)
            kinds = ("Sequence" if name in "AB" else "SpecialToken" for name in names)
            return [
                {k: {"id": name, "type_id": self.rng.randint(0, 2)}}
                for k, name in zip(kinds, names, strict=True)
            ]

        tokens = {"<s>": [1], "</s>": [2], "two": [3, 1]}
        special = {
            name: {"id": name, "ids": ids, "tokens": [name] * len(ids)} for name, ids in tokens.items()
        }
        return {"single": pieces("A"), "pair": pieces("AB"), "special_tokens": special}

    def post_processor(self):
        ends = {"cls": ["<s>", 1], "sep": ["</s>", 2]}
        return self.one_of(
            TemplateProcessing=self.template,
            BertProcessing=lambda: ends,
            RobertaProcessing=lambda: ends | self.flags("trim_offsets", "add_prefix_space"),
            ByteLevel=self.byte_level,
        )

    def decoder(self):
        counts = {"start": self.rng.randint(0, 2), "stop": self.rng.randint(0, 1)}
        return self.one_of(
            ByteFallback=dict,
            Fuse=dict,
            ByteLevel=self.byte_level,
            Metaspace=self.metaspace,
            WordPiece=lambda: {"prefix": "##", **self.flags("cleanup")},
            BPEDecoder=lambda: {"suffix": self.rng.choice(["</w>", "a"])},
            Strip=lambda: {"content": self.rng.choice([" ", self.marker, "a"]), **counts},
            Replace=lambda: {"pattern": self.pattern(), "content": self.word(0, 1)},
            CTC=lambda: {"pad_token": "a", "word_delimiter_token": self.marker, **self.flags("cleanup")},
        )

    def symbols(self, in_bytes):
        text = "".join(self.alphabet)
        text += text.lower() + self.marker
        if in_bytes:
            text = (
                "".join(ByteLevel.alphabet()) if self.flag(0.7) else SPELL_BYTES.pre_tokenize_str(text)[0][0]
            )
        coverage = self.rng.choice([1, 1, 0.9, 0.6])
        return [c for c in sorted(set(text)) if self.flag(coverage)]

    def spelled(self, in_bytes):
        word = self.word()
        return SPELL_BYTES.pre_tokenize_str(word)[0][0] if in_bytes else word.replace(" ", self.marker)

    def bpe(self, tokens, in_bytes):
        prefix, suffix = "##" * self.flag(0.12), "</w>" * self.flag(0.12)
        symbols = self.symbols(in_bytes)
        vocab = dict.fromkeys(
            [*tokens, *(p + c + s for c in symbols for p in ("", prefix) for s in ("", suffix))]
        )
        merges = []
        for _ in range(self.rng.choice([0, 5, 30])):
            first, *rest = self.spelled(in_bytes)[:12]
            parts = [first, *(prefix + c for c in rest)]
            parts[-1] += suffix * self.flag()
            while len(parts) > 1:
                at = self.rng.randrange(len(parts) - 1)
                left, right = parts[at : at + 2]
                if left not in vocab or right not in vocab:
                    break
                parts[at : at + 2] = [left + right[len(prefix) :]]
                vocab[parts[at]] = None
                merges.append([left, right])
        if self.flag(0.3):
            self.rng.shuffle(merges)
        vocab.update(dict.fromkeys(self.spelled(in_bytes) for _ in range(3)))
        return {
            "unk_token": self.rng.choice(["<unk>", "<unk>", "<unk>", None, None, "a"]),
            "continuing_subword_prefix": prefix or None,
            "end_of_word_suffix": suffix or None,
            **self.flags("fuse_unk", "ignore_merges", chance=0.3),
            "byte_fallback": BYTE_TOKENS[0] in tokens or self.flag(0.1),
            "vocab": self.numbered(vocab),
            "merges": merges,
        }

    def numbered(self, tokens):
        tokens = list(dict.fromkeys(tokens))
        if self.flag(0.3):
            self.rng.shuffle(tokens)
        return {token: id for id, token in enumerate(tokens)}

    def model(self, in_bytes):
        tokens = ["<unk>"] * self.flag(0.97) + ["<s>", "</s>"]
        tokens += self.rng.choice([[], [], [], BYTE_TOKENS, BYTE_TOKENS[:0xC4]])
        words = tokens + self.symbols(in_bytes) + [self.spelled(in_bytes) for _ in range(20)]
        scores = self.rng.choice([lambda: -self.rng.randint(1, 4), lambda: -20 * self.rng.random()])
        return self.one_of(
            BPE=lambda: self.bpe(tokens, in_bytes),
            BPE_=lambda: self.bpe(tokens, in_bytes),
            WordLevel=lambda: {"vocab": self.numbered(words), "unk_token": "<unk>"},
            WordPiece=lambda: {
                "vocab": self.numbered(words + [f"##{word}" for word in words if self.flag(0.8)]),
                "unk_token": "<unk>",
                "continuing_subword_prefix": self.rng.choice(["##", "##", ""]),
                "max_input_chars_per_word": self.rng.choice([100, 100, 4]),
            },
            Unigram=lambda: {
                "vocab": [[word, scores()] for word in dict.fromkeys(words)],
                "unk_id": 0 if self.flag(0.95) else None,
                "byte_fallback": self.flag(0.3),
            },
        )

    def added_tokens(self):
        contents = self.rng.sample(
            ["<s>", "</s>", "<X>", self.word(), self.word(), "  ", "\n"], self.rng.randint(0, 3)
        )
        return [
            {"id": 0, "content": content}
            | self.flags("single_word", "lstrip", "rstrip", chance=0.25)
            | self.flags("normalized", "special")
            for content in dict.fromkeys(contents)
        ]

    def file(self):
        in_bytes = self.flag(0.3)
        file = {
            "added_tokens": self.added_tokens(),
            "normalizer": self.nest(self.normalizer, "normalizers") if self.flag(0.8) else None,
            "pre_tokenizer": self.byte_level_steps()
            if in_bytes
            else self.nest(self.pre_tokenizer, "pretokenizers"),
            "post_processor": self.nest(self.post_processor, "processors", most=2),
            "decoder": self.nest(self.decoder, "decoders", most=4),
            "model": self.model(in_bytes),
        }
        if self.flag(0.4):
            file["truncation"] = {
                "max_length": self.rng.randint(10, 24),
                "stride": self.rng.choice([0, 0, 1, 2]),
                "strategy": self.rng.choice(["LongestFirst", "LongestFirst", "OnlyFirst", "OnlySecond"]),
                "direction": self.rng.choice(["Left", "Right"]),
            }
        if self.flag(0.3):
            file["padding"] = {
                "strategy": self.rng.choice(["BatchLongest", {"Fixed": self.rng.randint(0, 30)}]),
                "direction": self.rng.choice(["Left", "Right"]),
                "pad_to_multiple_of": self.rng.choice([None, 0, 4]),
                "pad_id": 2,
                "pad_type_id": self.rng.randint(0, 1),
                "pad_token": "<p>",
            }
        return file
