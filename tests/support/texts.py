"""Seeded text that is hard on tokenizers."""

FRAGMENTS = [
    *"abcdeABCxXMKLV019",
    *[" "] * 12,
    *["  ", "   ", "\n", "\n\n", "\r\n", "\r", "\t", " \n", "\n ", "\x0b", "\x0c", "\x00", "\x01", "\x1c", "\x7f"],
    *["\x85", "\xa0", "\xad", "\u1680", "\u2003", "\u200b", "\u200d", "\u2028", "\u3000", "\ufeff", "\ufffd"],
    *["'", "'s", "'S", "'t", "'re", "'LL", "'ve", "'m", "'d", "'ſ", "’s", "n't", " do not"],
    *".,!?-_/\\<>[]()#$%@*+=\"`~^|",
    *["...", "--", "-------", "//", "/\n", ".\n", " .", "##", "</w>", "<0x41>", "▁", "▁▁", "Ġ", "Ċ"],
    *["the", "The", " the", "hello", " world", "HTTPServer", "camelCase", "ing", "annnnn", "ab", "abc", "hi"],
    *["12", "123", "1234567", "3.14", "٣", "²", "½", "Ⅷ", "１２"],
    *["é", "e\u0301", "\u0301", "\u0323\u0301", "\u0301\u0323", "ñ", "Å", "Å", "ß", "İ", "ı", "ǅ", "ʰ", "ﬁ", "ẛ\u0323"],
    *["Σ", "ΑΣ", "ς", "привет", "Мир", "مرحبا", "שלום", "नमस्ते", "\u093c", "ภาษา", "ệ", "e\u0323\u0302"],
    *["中", "中文", "日本語", "の", "カー", "ｶﾞ", "か\u3099", "한", "한국어", "\u1112\u1161\u11ab", "\u1161", "。", "・", "\u3040", "、", "㍿", "𠀀"],
    *["😀", "👍🏽", "👨\u200d👩\u200d👧", "🇫🇷", "❤\ufe0f", "™", "…", "\u0600", "\U000e0041", "\U0010ffff", "\u0378", "\U0001e4d0"],
]  # fmt: skip


def awkward(rng, extra=(), most=24):
    """`extra` holds the tokenizer's own tokens."""
    # Drawing from a few fragments makes them meet in every order.
    pool = rng.sample(FRAGMENTS, rng.choice([3, 8, 40])) + [" "] * rng.choice([0, 1, 4])
    pool += rng.sample(extra, min(len(extra), rng.choice([0, 2, 6])))
    parts = rng.choices(pool, k=rng.randint(0, most))
    return "".join(part * (rng.choice([2, 5, 17, 70]) if rng.random() < 0.02 else 1) for part in parts)
