"""The two ways in which a vocabulary spells bytes, and what counts as UTF-8 and as white space."""


def _byte_alphabet() -> list[str]:
    """The character that stands for each byte: itself if it is printable, else the next from U+0100 on."""
    stand_ins = map(chr, range(0x100, 0x200))
    return [c if c.isprintable() and c != " " else next(stand_ins) for c in map(chr, range(0x100))]


BYTE_ALPHABET = _byte_alphabet()
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(0x100)]
BYTES_OF_UTF8 = (*range(0xC0), *range(0xC2, 0xF5))
# Rust's. Python's also has U+001C to U+001F.
WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
