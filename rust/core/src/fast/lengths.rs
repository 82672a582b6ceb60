//! Offsets from ids alone, for byte-level BPE, so that they need no other path than ids do.
//!
//! If the steps lose nothing and add nothing, and every byte is a token, then a text's tokens spell it from end
//! to end. Each one's offsets follow from how many characters begin in it and in those before it.

use once_cell::race::OnceBox;

use super::scan::Style;
use crate::model::Model;
use crate::plan::{self, Behavior, Normalizer, Pattern, Step};
use crate::stages::added::AddedTokens;
use crate::stages::sink::Place;
use crate::text::span::Span;
use crate::text::unicode::{byte_alphabet, is_continuation};

/// Set for a token that starts inside a character. The other bits count the characters that begin in it.
const STARTS_INSIDE: u8 = 0x80;
/// For a token that is too long, or that may take the white space around it.
const UNLISTED: u8 = 0xFF;

/// By id. It is filled on first use.
pub(crate) struct Lengths(OnceBox<Vec<u8>>);

impl Lengths {
    pub fn new(plan: &plan::Splitter, model: &Model) -> Result<(Self, String), &'static str> {
        // These two seldom change a text. One that they do change is encoded again.
        if !plan.normalizers.iter().all(|normalizer| matches!(normalizer, Normalizer::Nfc | Normalizer::Nfkc))
        {
            return Err("a normalizer moves the text");
        }
        let keeps_all = |step: &Step| match step {
            // The scanner's patterns match every character.
            Step::Split { pattern: Pattern::Regex(source), behavior: Behavior::Removed, invert: true } => {
                Style::recognize(source).is_some()
            }
            Step::Split { behavior, .. } | Step::Class { behavior, .. } => *behavior != Behavior::Removed,
            _ => false,
        };
        if !matches!(&plan.steps[..], [cuts @ .., Step::Bytes] if cuts.iter().all(keeps_all)) {
            return Err("the steps do more than cut the text and spell its bytes");
        }
        let is_token =
            |byte: u8| model.vocab.id(byte_alphabet::char_of(byte).encode_utf8(&mut [0; 4])).is_some();
        // UTF-8 never has the others.
        if model.as_bpe().is_none_or(|bpe| bpe.has_affixes())
            || !(0..0xC0).chain(0xC2..0xF5).all(is_token)
            || !model.vocab.has_distinct_ids()
        {
            return Err("the model is not BPE over every byte");
        }
        Ok((Self(OnceBox::new()), "offsets follow from the lengths of tokens".into()))
    }

    /// Appends the places of tokens that spell a text from the character `start` on, or returns false.
    #[inline]
    pub fn place(
        &self,
        ids: &[u32],
        start: u32,
        added: &AddedTokens,
        model: &Model,
        out: &mut Vec<Place>,
    ) -> bool {
        let table = &self.0.get_or_init(|| Box::new(table(added, model)))[..];
        let (mut end, mut has_unlisted) = (start, false);
        out.extend(ids.iter().map(|&id| {
            let entry = table.get(id as usize).copied().unwrap_or(UNLISTED);
            let start = end.wrapping_sub(u32::from(entry & STARTS_INSIDE != 0));
            (end, has_unlisted) =
                (end.wrapping_add(u32::from(entry & !STARTS_INSIDE)), has_unlisted | (entry == UNLISTED));
            Place { span: Span { start, end }, word: 0 }
        }));
        !has_unlisted
    }
}

fn table(added: &AddedTokens, model: &Model) -> Vec<u8> {
    let entry = |bytes: &[u8]| {
        let begun = bytes.iter().filter(|&&byte| !is_continuation(byte)).count();
        let inside = if bytes.first().is_some_and(|&byte| is_continuation(byte)) { STARTS_INSIDE } else { 0 };
        if begun < usize::from(!STARTS_INSIDE) { begun as u8 | inside } else { UNLISTED }
    };
    let (mut table, mut bytes) = (vec![UNLISTED; model.vocab.len() + added.all().len()], Vec::new());
    for (id, slot) in (0..).zip(&mut table) {
        bytes.clear();
        let of_model = model
            .vocab
            .token(id)
            .filter(|token| byte_alphabet::append_bytes(token, &mut bytes))
            .map(|_| entry(&bytes));
        *slot = match added.by_id(id) {
            None => of_model.unwrap_or(UNLISTED),
            Some(added) if added.token.lstrip || added.token.rstrip => UNLISTED,
            // The id may come of a match or of the model.
            Some(added) => Some(entry(added.spelling.as_bytes()))
                .filter(|&own| of_model.is_none_or(|it| it == own))
                .unwrap_or(UNLISTED),
        };
    }
    table
}
