//! BPE's `ignore_merges`: a word that is a token stays whole, whatever the merges would make of it.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::filter::Filter;
use super::symbols::Alphabet;
use crate::model::vocab::Vocab;
use crate::text::unicode::byte_alphabet;

pub(super) struct WholeWords {
    alphabet: Alphabet,
    /// The most bytes that a piece of any token can have.
    longest: usize,
    /// The bytes of every token, hashed. It spares most new words their respelling and look-up.
    filter: Option<Filter>,
}

impl WholeWords {
    pub fn new(vocab: &Vocab, alphabet: Alphabet) -> Self {
        let filter = (alphabet == Alphabet::Bytes).then(|| {
            let (mut filter, mut bytes) = (Filter::new(), Vec::new());
            for (token, _) in vocab.iter() {
                bytes.clear();
                if byte_alphabet::append_bytes(token, &mut bytes) {
                    filter.insert(hash(&bytes));
                }
            }
            filter
        });
        Self { alphabet, longest: vocab.iter().map(|(token, _)| 4 * token.len()).max().unwrap_or(0), filter }
    }

    #[inline]
    pub fn id(&self, vocab: &Vocab, piece: &str) -> Option<u32> {
        if self.filter.as_ref().is_some_and(|filter| !filter.may_contain(hash(piece.as_bytes()))) {
            return None;
        }
        match self.alphabet.respell(piece) {
            Some(token) => vocab.id(&token),
            None if piece.len() > self.longest => None,
            None => vocab.id(&self.alphabet.letters(piece).collect::<String>()),
        }
    }
}

#[inline(always)]
fn hash(bytes: &[u8]) -> u64 {
    FixedState::default().hash_one(bytes)
}
