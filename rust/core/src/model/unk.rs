//! The unknown token.

use super::vocab::Vocab;
use crate::error::{Error, Result};

/// The unknown token that a file names. It may be missing from the vocabulary until it is needed.
pub(crate) struct Unk {
    token: String,
    pub id: Option<u32>,
}

impl Unk {
    pub fn new(vocab: &Vocab, token: &str) -> Self {
        Self { token: token.into(), id: vocab.id(token) }
    }

    pub fn id_for(&self, text: &str) -> Result<u32> {
        self.id.ok_or_else(|| {
            let shown: String = text.chars().take(40).collect();
            Error::Encode(format!(
                "{shown:?} needs the unknown token {:?}, which is not in the vocabulary",
                self.token
            ))
        })
    }
}
