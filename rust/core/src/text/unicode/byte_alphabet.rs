//! The byte-level alphabet: one printable character for each byte.

const fn is_printable(byte: usize) -> bool {
    matches!(byte, 0x21..=0x7E | 0xA1..=0xAC | 0xAE..=0xFF)
}

/// Printable bytes stand for themselves, and the others take the code points from U+0100 in order.
const TABLES: ([char; 256], [Option<u8>; 324]) = {
    let (mut chars, mut bytes) = (['\0'; 256], [None; 324]);
    let (mut byte, mut spare) = (0, 256);
    while byte < 256 {
        let code = if is_printable(byte) { byte } else { spare };
        spare += !is_printable(byte) as usize;
        chars[byte] = char::from_u32(code as u32).unwrap();
        bytes[code] = Some(byte as u8);
        byte += 1;
    }
    (chars, bytes)
};
static CHARS: [char; 256] = TABLES.0;
static BYTES: [Option<u8>; 324] = TABLES.1;

#[inline]
pub(crate) fn char_of(byte: u8) -> char {
    CHARS[usize::from(byte)]
}

#[inline]
pub(crate) fn byte_of(c: char) -> Option<u8> {
    *BYTES.get(c as usize)?
}

/// Appends the bytes that `token` spells. If it holds any other character, appends nothing and returns false.
pub(crate) fn append_bytes(token: &str, out: &mut Vec<u8>) -> bool {
    let before = out.len();
    for c in token.chars() {
        let Some(byte) = byte_of(c) else {
            out.truncate(before);
            return false;
        };
        out.push(byte);
    }
    true
}
