//! Counts the words of a corpus, and learns a vocabulary from them. `docs/train.md` gives the rules.
//!
//! No result depends on threads, or on the order of texts or words. The trainers that have been made fast each
//! have a `plain.rs`: start there.

pub mod bpe;
pub mod unigram;
pub mod word_level;

mod counting;
mod room;
mod tally;

pub use counting::Counter;
pub use tally::Tally;
