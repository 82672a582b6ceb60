//! The bytes that a token adds in the middle of a text, for grammars and log-probabilities.

use super::detokenizer::Detokenizer;
use super::step::{DecodeStep, Edit, Position, append_byte_level, fallback_byte};
use crate::error::Result;
use crate::plan::Pattern;

impl Detokenizer {
    /// Empty for an id that has no token.
    pub fn token_bytes(&self, id: u32) -> Result<Vec<u8>> {
        let Some(token) = self.lexicon.token(id, false) else { return Ok(Vec::new()) };
        if let Some(pieces) = &self.decoder.pieces {
            return pieces.bytes_of(token);
        }
        let steps = &self.decoder.steps;
        // An added token is found in the text as it is spelled, though the decoder reads its `é` as one byte.
        let is_added = self.lexicon.model.vocab.token(id) != Some(token);
        if is_added && steps.iter().any(|step| matches!(step, DecodeStep::ByteLevel)) {
            return Ok(token.into());
        }
        let (mut token, mut is_joined) = (token.to_owned(), false);
        for step in steps {
            match step {
                DecodeStep::Edit(edit) if is_joined && tidies_text(edit) => {}
                DecodeStep::Edit(edit) => {
                    token = edit.apply(&token, Position { first: is_joined, last: is_joined })?.into_owned();
                }
                DecodeStep::Ctc(ctc) => token = ctc.clean(&token),
                DecodeStep::Fuse => is_joined = true,
                DecodeStep::ByteFallback => match fallback_byte(&token).filter(|_| !is_joined) {
                    Some(byte) if byte.is_ascii() => token = char::from(byte).into(),
                    Some(byte) => return Ok(vec![byte]),
                    None => {}
                },
                DecodeStep::ByteLevel => {
                    let mut bytes = Vec::new();
                    append_byte_level(&token, &mut bytes);
                    match String::from_utf8(bytes) {
                        Ok(text) => (token, is_joined) = (text, true),
                        Err(partial) => return Ok(partial.into_bytes()),
                    }
                }
            }
        }
        Ok(token.into_bytes())
    }
}

/// Whether an edit of the joined text works on its ends or its spacing, and does not respell a token.
fn tidies_text(edit: &Edit) -> bool {
    match edit {
        Edit::Replace { pattern: Pattern::Literal(text), content, .. } => {
            text.trim() == content && !content.is_empty()
        }
        Edit::Replace { .. } | Edit::Strip { .. } => true,
        _ => false,
    }
}
