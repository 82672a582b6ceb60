"""The two ways in which a vocabulary spells bytes."""


def _byte_alphabet() -> list[str]:
    """The character that stands for each byte: itself if it is printable, else the next from U+0100 on."""
    stand_ins = map(chr, range(0x100, 0x200))
    return [c if c.isprintable() and c != " " else next(stand_ins) for c in map(chr, range(0x100))]


BYTE_ALPHABET = _byte_alphabet()
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(0x100)]
