//! Byte-pair encoding. WordPiece is this with a prefix, less the merges.

mod cells;
mod pairs;
pub mod plain;
mod vocabulary;

use tokenmill_core::Result;
pub use vocabulary::{Options, Trained};

use crate::tally::Tally;
use cells::Cells;
use pairs::Pairs;
use vocabulary::Vocabulary;

/// Gives what [`plain::train`] gives, in time about linear in the characters of the distinct words.
pub fn train(words: Tally, options: &Options) -> Result<Trained> {
    train_within(words, options, 1 << 21)
}

/// The result does not depend on how many occurrences of pairs may be listed however short the text is.
pub fn train_within(words: Tally, options: &Options, least_positions: usize) -> Result<Trained> {
    let mut vocabulary = Vocabulary::new(&words, options)?;
    if vocabulary.room() > 0 {
        let cells = Cells::new(&words, &vocabulary)?;
        drop(words);
        let mut pairs = Pairs::new(cells, &vocabulary, least_positions)?;
        while vocabulary.room() > 0 && pairs.merge_best(&mut vocabulary)? {}
    }
    vocabulary.finish()
}
