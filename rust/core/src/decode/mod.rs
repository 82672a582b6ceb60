//! Ids back to text.

mod detokenizer;
mod lexicon;
mod sentence_piece;
mod step;
mod stream;
mod table;
mod token_bytes;

pub use detokenizer::{Decoder, Detokenizer};
pub use stream::{Stopped, Stops, Stream};
