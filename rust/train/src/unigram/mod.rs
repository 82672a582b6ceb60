//! Unigram: many candidate pieces, whittled down by expectation maximisation.

mod lattice;
pub mod plain;
mod rounds;
mod seeds;

pub use rounds::Options;
use tokenmill_core::Result;

use crate::tally::Tally;

/// The tokens by id, with their scores. Gives what [`plain::train`] gives, up to rounding.
pub fn train(words: Tally, options: &Options, threads: usize) -> Result<Vec<(String, f64)>> {
    let (lattice, weights, characters) = seeds::seed(words, options, threads)?;
    rounds::train(lattice, weights, characters, options)
}
