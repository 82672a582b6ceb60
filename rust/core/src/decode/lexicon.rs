//! From an id to the token that decoding starts with.

use std::sync::Arc;

use crate::model::Model;
use crate::splitter::Splitter;

pub(crate) struct Lexicon {
    pub splitter: Arc<Splitter>,
    pub model: Arc<Model>,
}

impl Lexicon {
    /// Unknown ids have none.
    pub fn token(&self, id: u32, skip_special: bool) -> Option<&str> {
        let added = self.splitter.added.by_id(id).map(|added| added.spelling.as_str());
        added.or_else(|| self.model.vocab.token(id)).filter(|token| !skip_special || !self.is_special(token))
    }

    /// For decoders to which it matters where a token was skipped: there it gives `Some(None)`.
    pub fn token_or_gap(&self, id: u32, skip_special: bool) -> Option<Option<&str>> {
        if skip_special && self.is_special_id(id) { Some(None) } else { self.token(id, false).map(Some) }
    }

    pub fn is_special_id(&self, id: u32) -> bool {
        self.splitter.added.by_id(id).is_some_and(|added| added.token.special)
    }

    /// By spelling, as in the reference: a special token that normalizes to other text is not skipped.
    pub fn is_special(&self, token: &str) -> bool {
        self.splitter.added.by_content(token).is_some_and(|added| added.token.special)
    }
}
