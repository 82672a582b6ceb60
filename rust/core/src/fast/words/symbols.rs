//! A piece's first BPE symbols, straight from its text, without the steps that respell it.

use arrayvec::ArrayString;
use hashbrown::HashMap;

use crate::model::vocab::Vocab;
use crate::plan::Step;
use crate::text::unicode::byte_alphabet::char_of;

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

    /// The piece as the model would see it, if that fits.
    pub fn respell(self, piece: &str) -> Option<ArrayString<128>> {
        let mut spelled = ArrayString::new();
        let push = |c| spelled.try_push(c).ok();
        match self {
            Self::Bytes => piece.bytes().map(char_of).try_for_each(push),
            Self::Chars { space } => {
                piece.chars().map(|c| if c == ' ' { space } else { c }).try_for_each(push)
            }
        }?;
        Some(spelled)
    }
}

#[derive(Clone)]
pub(super) struct Symbols {
    pub alphabet: Alphabet,
    /// For each byte that is a symbol by itself.
    pub of_byte: [u32; 256],
    pub of_char: HashMap<char, u32>,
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
        if let Alphabet::Chars { space } = alphabet {
            of_char.extend(vocab.iter().filter_map(|(token, id)| Some((token.parse::<char>().ok()?, id))));
            of_char.remove(&' ');
            of_char.extend(id_of(space).map(|id| (' ', id)));
        }
        Ok(Self { alphabet, of_byte, of_char, has_every_byte: !of_byte.contains(&NO_SYMBOL) })
    }

    /// Whether each byte of the piece is a symbol.
    #[inline]
    pub fn are_bytes_of(&self, piece: &str) -> bool {
        self.has_every_byte || piece.bytes().all(|byte| self.of_byte[usize::from(byte)] != NO_SYMBOL)
    }
}
