//! Byte-pair encoding: a word starts as its characters, and the pair of lowest rank merges until none is left.

mod agenda;
mod merges;
mod pairs;
mod splits;
mod word;

pub(crate) use merges::{MergeList, Merges};
pub(crate) use pairs::{Bucket, Merge, NO_MERGE, Pairs, Slot, pair};
pub use splits::list_merges;
pub(crate) use word::Word;

use hashbrown::HashSet;

use super::hidden::{Hidden, Reserved};
use super::unk::Unk;
use crate::error::Result;
use crate::model::vocab::Vocab;
use crate::plan;
use crate::stages::sink::Sink;
use crate::text::align::char_ranges;
use crate::text::span::Span;

pub(crate) struct Bpe {
    pub options: plan::Bpe,
    pub merges: Merges,
    pub unk: Option<Unk>,
    pub byte_ids: Option<Box<[Option<u32>; 256]>>,
    ascii_ids: [Option<u32>; 128],
}

impl Bpe {
    pub(super) fn new(options: &plan::Bpe, vocab: &Vocab, mut merges: MergeList) -> Result<Self> {
        if let Some(groups) = &options.equal_ranks {
            merges.tie(groups, vocab);
        }
        Ok(Self {
            options: options.clone(),
            merges: Merges::new(merges)?,
            unk: options.unk_token.as_ref().map(|token| Unk::new(vocab, token)),
            byte_ids: options.byte_fallback.then(|| vocab.byte_fallback_ids()),
            ascii_ids: std::array::from_fn(|byte| vocab.id(char::from(byte as u8).encode_utf8(&mut [0; 4]))),
        })
    }

    pub fn has_affixes(&self) -> bool {
        !self.options.prefix.is_empty() || !self.options.suffix.is_empty()
    }

    /// Drops the ids that no text can give. GPT-2's end token is in its vocabulary, but no merge makes it.
    pub(super) fn retain_reachable(&self, vocab: &Vocab, ids: &mut HashSet<u32>) {
        if ids.is_empty() || self.options.ignore_merges || self.has_affixes() || !vocab.has_distinct_ids() {
            return;
        }
        let bytes = self.byte_ids.iter().flat_map(|ids| ids.iter().flatten());
        let made: HashSet<u32> =
            self.merges.results().iter().chain(bytes).filter(|id| ids.contains(*id)).copied().collect();
        ids.retain(|&id| {
            made.contains(&id) || vocab.token(id).is_some_and(|token| token.chars().count() == 1)
        });
    }

    /// Whether hiding `reserved` could change a stretch of a word that gives none of them.
    pub fn builds_on(&self, vocab: &Vocab, reserved: &Reserved) -> bool {
        let bytes = self.byte_ids.iter().flat_map(|ids| ids.iter().flatten().copied());
        // A hidden character is unknown, and would fuse with unknown neighbours.
        let fuses = self.options.fuse_unk && self.byte_ids.is_none();
        let fusing = vocab.iter().take(if fuses { usize::MAX } else { 0 });
        let characters = fusing.filter(|(token, _)| token.parse::<char>().is_ok()).map(|(_, id)| id);
        self.merges.pairs().flatten().chain(bytes).chain(characters).any(|id| reserved.contains(id))
    }

    pub(super) fn encode(
        &self,
        vocab: &Vocab,
        hidden: Hidden,
        text: &str,
        sink: &mut Sink,
        word: &mut Word,
    ) -> Result<()> {
        if self.options.ignore_merges
            && self.options.dropout == 0.0
            && let Some(id) = hidden.visible(vocab.id(text))
        {
            sink.push(id, Span::new(0, text.len()));
            return Ok(());
        }
        self.merge_characters(vocab, hidden, text, sink, word)
    }

    /// Encodes `text` by merges alone, even if it is in the vocabulary.
    pub fn merge_characters(
        &self,
        vocab: &Vocab,
        hidden: Hidden,
        text: &str,
        sink: &mut Sink,
        word: &mut Word,
    ) -> Result<()> {
        // Under byte fallback the affixes are spelled out too.
        let affixes =
            if self.byte_ids.is_some() { self.options.prefix.len() + self.options.suffix.len() } else { 0 };
        word.reset(text.len() * (1 + affixes))?;
        self.spell(vocab, hidden, text, word, sink)?;
        word.merge(&self.merges, self.options.dropout, hidden)?;
        word.emit(text.len(), sink)
    }

    /// Gives each character its first symbols. A dropped character has no length, so later spans move up.
    fn spell(
        &self,
        vocab: &Vocab,
        hidden: Hidden,
        text: &str,
        word: &mut Word,
        sink: &mut Sink,
    ) -> Result<()> {
        // As in the reference, an unknown symbol waits for the next known character, and byte symbols overtake it.
        let mut waiting: Option<(u32, usize)> = None;
        let mut affixed = String::new();
        for (range, c) in char_ranges(text) {
            let prefix = if range.start > 0 { self.options.prefix.as_str() } else { "" };
            let suffix = if range.end == text.len() { self.options.suffix.as_str() } else { "" };
            let mut symbol = &text[range.clone()];
            if !prefix.is_empty() || !suffix.is_empty() {
                affixed.clear();
                affixed.extend([prefix, symbol, suffix]);
                symbol = &affixed;
            }
            let id = if symbol.len() == 1 { self.ascii_ids[c as usize] } else { vocab.id(symbol) };
            if let Some(id) = hidden.visible(id) {
                waiting.take().into_iter().for_each(|(unk, len)| word.push(unk, len));
                word.push(id, range.len());
            } else if !self.spell_in_bytes(symbol, word, hidden) {
                sink.note_unknown(Span::new(range.start, range.end), self.unk.is_none());
                let Some(unk) = &self.unk else { continue };
                match &mut waiting {
                    Some((_, len)) if self.options.fuse_unk => *len += range.len(),
                    _ => waiting
                        .replace((unk.id_for(symbol)?, range.len()))
                        .into_iter()
                        .for_each(|(unk, len)| word.push(unk, len)),
                }
            }
        }
        waiting.into_iter().for_each(|(unk, len)| word.push(unk, len));
        Ok(())
    }

    fn spell_in_bytes(&self, symbol: &str, word: &mut Word, hidden: Hidden) -> bool {
        let Some(byte_ids) = &self.byte_ids else { return false };
        let ids = symbol.bytes().map(|byte| hidden.visible(byte_ids[usize::from(byte)]));
        let spellable = ids.clone().all(|id| id.is_some());
        if spellable {
            ids.flatten().for_each(|id| word.push(id, 1));
        }
        spellable
    }
}
