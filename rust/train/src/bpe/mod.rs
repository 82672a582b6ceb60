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
    let mut vocabulary = Vocabulary::new(&words, options)?;
    if vocabulary.room() > 0 {
        let cells = Cells::new(&words, &vocabulary)?;
        drop(words);
        let mut pairs = Pairs::new(cells, &vocabulary)?;
        while vocabulary.room() > 0 && pairs.merge_best(&mut vocabulary)? {}
    }
    vocabulary.finish()
}
