//! A piece as the symbols that merging starts from.

use super::characters::{CODE_POINTS, Characters};
use super::symbols::{Alphabet, NO_SYMBOL, Symbols};
use crate::model::bpe::Bpe;
use crate::model::vocab::Vocab;
use crate::text::unicode::multibyte_at;

/// Symbols from index 1 on, between two of [`NO_SYMBOL`], so that each has neighbours.
#[derive(Default)]
pub(super) struct Spelling {
    pub ids: Vec<u32>,
    /// In the piece. That of the closing [`NO_SYMBOL`] is the piece's length.
    pub starts: Vec<u32>,
    pub len: usize,
    /// Only ids are wanted, so unknown text needs no note of where it stands.
    pub admits_unknown: bool,
    /// The piece is not all that its characters could merge with.
    pub keeps_bytes: bool,
}

pub(super) struct Speller {
    pub symbols: Symbols,
    characters: Option<Characters>,
    /// If there is byte fallback, and a token for every byte.
    byte_tokens: Option<Vec<u32>>,
    /// If nothing else can stand for an unknown character.
    unk_id: Option<u32>,
}

impl Speller {
    pub fn new(symbols: Symbols, bpe: &Bpe, vocab: &Vocab) -> Self {
        let byte_tokens = bpe.byte_ids.as_ref().and_then(|ids| ids.iter().copied().collect());
        let is_plain =
            symbols.alphabet != Alphabet::Bytes && bpe.byte_ids.is_none() && !bpe.options.ignore_merges;
        let unk_id = bpe.unk.as_ref().and_then(|unk| unk.id).filter(|_| is_plain);
        Self { characters: Characters::new(&symbols, vocab), symbols, byte_tokens, unk_id }
    }

    /// Whether `spell` may give fewer symbols than bytes where each byte is one.
    #[inline]
    pub fn joins_bytes(&self, piece: &str, out: &Spelling) -> bool {
        self.characters.as_ref().is_some_and(|characters| {
            !piece.is_ascii() && !out.keeps_bytes && characters.is_worthwhile(piece)
        })
    }

    /// False if the piece has text that the model does not know, and that cannot be admitted.
    #[inline]
    pub fn spell(&self, bpe: &Bpe, vocab: &Vocab, piece: &str, out: &mut Spelling) -> bool {
        // Three symbols are written at a time, and a lane is copied whole.
        let room = piece.len() + 36;
        let characters = self.characters.as_ref().filter(|_| self.joins_bytes(piece, out));
        if out.ids.len() < room {
            if out.ids.try_reserve(room).and(out.starts.try_reserve(room)).is_err() {
                return false;
            }
            out.ids.resize(room, NO_SYMBOL);
            out.starts.resize(room, 0);
        }
        let (ids, starts, bytes) = (&mut out.ids[..room], &mut out.starts[..room], piece.as_bytes());
        let (mut at, mut next, mut unknown_end) = (0, 1, None);
        if characters.is_none() && self.symbols.are_bytes_of(piece) {
            ids[1..]
                .iter_mut()
                .zip(bytes)
                .for_each(|(id, &byte)| *id = self.symbols.of_byte[usize::from(byte)]);
            starts[1..=bytes.len()].iter_mut().zip(0..).for_each(|(start, at)| *start = at);
            (at, next) = (bytes.len(), bytes.len() + 1);
        }
        while let Some(&byte) = bytes.get(at) {
            let mut id = self.symbols.of_byte[usize::from(byte)];
            let mut len = 1;
            if byte >= 0xC0 {
                let (code, width) = multibyte_at(bytes, at);
                let own = &bytes[at..at + width];
                if let Some(characters) = characters.filter(|_| (code as usize) < CODE_POINTS) {
                    let character = characters.get(code, own, &self.symbols, bpe, vocab);
                    if character.is_safe_between(
                        bytes.get(at.wrapping_sub(1)).copied(),
                        bytes.get(at + width).copied(),
                    ) {
                        let (own_ids, own_starts, count) = character.symbols();
                        ids[next..next + 3].copy_from_slice(&own_ids);
                        starts[next..next + 3].copy_from_slice(&own_starts.map(|start| start + at as u32));
                        (at, next) = (at + width, next + count);
                        continue;
                    }
                } else if self.symbols.alphabet != Alphabet::Bytes {
                    (id, len) = self.symbols.of_char.get(&code).map_or((NO_SYMBOL, 1), |&id| (id, width));
                }
            }
            if id == NO_SYMBOL {
                match (&self.byte_tokens, self.unk_id) {
                    // These two would be respelled first.
                    (Some(tokens), _) if byte != b' ' && self.symbols.alphabet != Alphabet::Bytes => {
                        id = tokens[usize::from(byte)]
                    }
                    (_, Some(unk_id)) if out.admits_unknown => {
                        (id, len) = (unk_id, piece.ceil_char_boundary(at + 1) - at);
                        if unknown_end.replace(at + len) == Some(at) && bpe.options.fuse_unk {
                            at += len;
                            continue;
                        }
                    }
                    _ => return false,
                }
            }
            (ids[next], starts[next]) = (id, at as u32);
            (at, next) = (at + len, next + 1);
        }
        (ids[next], starts[next], out.len) = (NO_SYMBOL, at as u32, next - 1);
        true
    }
}
