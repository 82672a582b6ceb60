//! Puts the commonest tokens in a new cache, since they are most of the words in the first texts.
//!
//! Each is encoded like any new piece, so one that does not merge to itself gets the ids that it should.

use super::WordsMemory;
use super::gaps::{BLOCK, PieceKind};
use super::lookup::{Lookup, Stages};
use super::select::Words;
use super::table::{INLINE_BYTES, PADDING};
use crate::error::Result;
use crate::stages::sink::Sink;
use crate::text::span::Pieces;

/// Later merges make words that are too rare to repay the time at load.
const MOST_SEEDS: usize = 1 << 15;
/// The first texts meet all of a smaller vocabulary anyway.
const LEAST_SEEDS: usize = 1 << 12;

impl Words {
    pub fn seed(&self, stages: Stages) -> Result<()> {
        let (Some(lanes), Some(bpe), Some(most)) = (&self.lanes, stages.model.as_bpe(), self.cache_entries)
        else {
            return Ok(());
        };
        // A third of the vocabulary adds about a fifth to the time of a load.
        let (ids, wanted) =
            (bpe.merges.results(), MOST_SEEDS.min(most / 16).min(stages.model.vocab.len() / 3));
        if ids.len().min(wanted) < LEAST_SEEDS {
            return Ok(());
        }
        let (mut text, mut pieces, mut bytes) = (String::new(), Pieces::default(), Vec::new());
        text.try_reserve(128 + wanted * INLINE_BYTES + PADDING.len())?;
        pieces.reserve(128 + wanted)?;
        // The first to come keep their homes, and punctuation is as common as any word.
        for character in '\0'..='\x7F' {
            pieces.push(text.len(), text.len() + 1);
            text.push(character);
        }
        for token in ids.iter().take(wanted).filter_map(|&id| stages.model.vocab.token(id)) {
            let piece = lanes.speller.symbols.alphabet.piece_of(token, &mut bytes);
            if let Some(piece) = piece.filter(|piece| piece.len() <= INLINE_BYTES) {
                pieces.push(text.len(), text.len() + piece.len());
                text.push_str(piece);
            }
        }
        text.push_str(PADDING);
        stages.caches[0].start_large(most)?;
        let (WordsMemory { lookup, gaps, cells, .. }, sink) =
            (&mut WordsMemory::default(), &mut Sink::default());
        let mut lookup = Lookup::new(self, stages, false, false, lookup)?;
        for pieces in pieces.bounds().chunks(BLOCK / 8) {
            gaps.list.clear();
            lookup.copy_known(&text, pieces, PieceKind::Words, cells, gaps, |_| ())?;
            lookup.fill(&text, PieceKind::Words, gaps, sink)?;
        }
        Ok(())
    }
}
