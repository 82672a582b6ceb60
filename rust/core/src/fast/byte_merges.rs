//! Byte-level BPE straight from the bytes of a piece, without spelling them in the byte alphabet.

use arrayvec::ArrayString;

use crate::error::Result;
use crate::model::bpe::{Bpe, NO_MERGE};
use crate::sink::Sink;
use crate::span::Span;
use crate::unicode::byte_alphabet::char_of;
use crate::vocab::Vocab;

/// A longer piece that may be a token as a whole is left to the plain engine.
const LONGEST_WHOLE: usize = 128;

pub(super) struct ByteMerges {
    ids: ByteIds,
    /// The rank of every pair of bytes, which is where all words begin.
    first_ranks: Box<[[u32; 256]]>,
}

/// The id of each byte's own token.
#[derive(Clone)]
pub(super) struct ByteIds {
    ids: [Option<u32>; 256],
    complete: bool,
}

impl ByteIds {
    pub fn new(vocab: &Vocab) -> Self {
        let ids = std::array::from_fn(|byte| vocab.id(char_of(byte as u8).encode_utf8(&mut [0; 4])));
        Self { complete: !ids.contains(&None), ids }
    }

    #[inline]
    pub fn cover(&self, piece: &str) -> bool {
        self.complete || piece.bytes().all(|byte| self.ids[usize::from(byte)].is_some())
    }
}

impl ByteMerges {
    pub fn new(bpe: &Bpe, vocab: &Vocab) -> Self {
        let ids = ByteIds::new(vocab);
        let rank = |left: Option<u32>, right: Option<u32>| {
            left.zip(right).map_or(NO_MERGE, |(a, b)| bpe.merges.rank(a, b))
        };
        Self {
            first_ranks: ids.ids.iter().map(|&left| ids.ids.map(|right| rank(left, right))).collect(),
            ids,
        }
    }

    /// Returns false, having done nothing, for a piece that it cannot encode. `whole` is false for part of a word.
    #[inline]
    pub fn encode(
        &self,
        bpe: &Bpe,
        vocab: &Vocab,
        piece: &str,
        whole: bool,
        sink: &mut Sink,
    ) -> Result<bool> {
        let looks_up = whole && bpe.options.ignore_merges;
        if !self.ids.cover(piece) || (looks_up && piece.len() > LONGEST_WHOLE) {
            return Ok(false);
        }
        sink.reserve(piece.len())?;
        if looks_up {
            let mut spelled = ArrayString::<{ LONGEST_WHOLE * 2 }>::new();
            piece.bytes().for_each(|byte| spelled.push(char_of(byte)));
            if let Some(id) = vocab.id(&spelled) {
                sink.push(id, Span::new(0, piece.len()));
                return Ok(true);
            }
        }
        let bytes = piece.as_bytes();
        let mut word = sink.buffers.models.bpe.take().unwrap_or_default();
        word.reset(bytes.len())?;
        bytes.iter().for_each(|&byte| word.push(self.ids.ids[usize::from(byte)].unwrap_or(0), 1));
        word.merge_from(
            |_, at| self.first_ranks[usize::from(bytes[at])][usize::from(bytes[at + 1])],
            &bpe.merges,
            0.0,
            sink,
        )?;
        word.emit(bytes.len(), sink);
        sink.buffers.models.bpe = Some(word);
        Ok(true)
    }
}
