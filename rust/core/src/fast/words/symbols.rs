//! A piece's first BPE symbols, straight from its text, without the steps that respell it.

use arrayvec::ArrayString;
use hashbrown::HashMap;

use crate::model::vocab::Vocab;
use crate::plan::Step;
use crate::text::span::Span;
use crate::text::unicode::byte_alphabet::{append_bytes, char_of};

/// Stands for no symbol. A vocabulary that uses this id gets no [`Symbols`].
pub(super) const NO_SYMBOL: u32 = u32::MAX;

/// How the text of a piece becomes the model's symbols.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Alphabet {
    Bytes,
    /// Characters, with `space` written for each space.
    Chars {
        space: char,
    },
}

impl Alphabet {
    /// `None` if the steps between the split and the model do more than respell.
    pub fn of(tail: &[Step]) -> Option<Self> {
        match *tail {
            [] => Some(Self::Chars { space: ' ' }),
            [Step::SwapSpaces { to }] => Some(Self::Chars { space: to }),
            [Step::Bytes] => Some(Self::Bytes),
            _ => None,
        }
    }

    /// The piece as the model would see it.
    pub fn letters(self, piece: &str) -> impl Iterator<Item = char> {
        let (bytes, chars, space) = match self {
            Self::Bytes => (piece, "", ' '),
            Self::Chars { space } => ("", piece, space),
        };
        bytes.bytes().map(char_of).chain(chars.chars().map(move |c| if c == ' ' { space } else { c }))
    }

    /// The piece that the model would see as `token`, if that is whole characters.
    pub fn piece_of<'a>(self, token: &str, bytes: &'a mut Vec<u8>) -> Option<&'a str> {
        bytes.clear();
        match self {
            Self::Bytes => append_bytes(token, bytes).then_some(())?,
            Self::Chars { space } => token.chars().for_each(|c| {
                bytes.extend_from_slice(if c == space { ' ' } else { c }.encode_utf8(&mut [0; 4]).as_bytes())
            }),
        }
        str::from_utf8(bytes).ok()
    }

    /// Its letters without an allocation, if they fit.
    pub fn respell(self, piece: &str) -> Option<ArrayString<128>> {
        let mut spelled = ArrayString::new();
        self.letters(piece).try_for_each(|c| spelled.try_push(c).ok()).map(|()| spelled)
    }
}

#[derive(Clone)]
pub(super) struct Symbols {
    pub alphabet: Alphabet,
    /// For each byte that is a symbol by itself.
    pub of_byte: [u32; 256],
    /// By code point.
    pub of_char: HashMap<u32, u32>,
    pub has_every_byte: bool,
}

impl Symbols {
    pub fn new(vocab: &Vocab, alphabet: Alphabet) -> Result<Self, &'static str> {
        if vocab.token(NO_SYMBOL).is_some() {
            return Err("a token has the largest possible id");
        }
        let symbol_of = |byte: u8| match alphabet {
            Alphabet::Bytes => Some(char_of(byte)),
            Alphabet::Chars { space } if byte == b' ' => Some(space),
            Alphabet::Chars { .. } => byte.is_ascii().then_some(byte.into()),
        };
        let id_of = |c: char| vocab.id(c.encode_utf8(&mut [0; 4]));
        let of_byte = std::array::from_fn(|byte| symbol_of(byte as u8).and_then(id_of).unwrap_or(NO_SYMBOL));
        let mut of_char = HashMap::new();
        if alphabet != Alphabet::Bytes {
            of_char.extend(
                vocab.iter().filter_map(|(token, id)| Some((u32::from(token.parse::<char>().ok()?), id))),
            );
        }
        Ok(Self { alphabet, of_byte, of_char, has_every_byte: !of_byte.contains(&NO_SYMBOL) })
    }

    /// For an alphabet of characters.
    #[inline]
    pub fn has_char(&self, code: u32) -> bool {
        if code < 0x80 { self.of_byte[code as usize] != NO_SYMBOL } else { self.of_char.contains_key(&code) }
    }

    /// Each byte of the piece is a symbol.
    pub fn of_bytes(&self, piece: &str) -> impl Iterator<Item = (u32, Span)> {
        piece.bytes().enumerate().map(|(at, byte)| (self.of_byte[usize::from(byte)], Span::new(at, at + 1)))
    }

    /// Whether each byte of the piece is a symbol.
    #[inline]
    pub fn are_bytes_of(&self, piece: &str) -> bool {
        self.has_every_byte || piece.bytes().all(|byte| self.of_byte[usize::from(byte)] != NO_SYMBOL)
    }
}
