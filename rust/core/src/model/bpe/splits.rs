//! The merges of a vocabulary that lists none, and joins any two tokens whose concatenation is a third.

use hashbrown::HashSet;

use crate::error::{Error, Result};
use crate::runtime::{interrupt, memory};

/// Beyond this, the merges of a vocabulary are more than a tokenizer.json may hold.
const MOST_BYTES: usize = 200 << 20;

/// Every split of each token into two others, in the order of `tokens`, as the JSON of `model.merges`.
pub fn list_merges(tokens: &[&str]) -> Result<Vec<u8>> {
    memory::ensure(tokens.iter().map(|token| 96 + 8 * token.len()).sum())?;
    let known: HashSet<_> = tokens.iter().copied().collect();
    // Spares a long token the hashing of all its prefixes.
    let lengths: HashSet<_> = tokens.iter().map(|token| token.len()).collect();
    let is_token = |text: &str| known.contains(text);
    let (mut merges, mut size) = (Vec::new(), 0);
    for token in tokens {
        for (left, right) in token.char_indices().skip(1).map(|(at, _)| token.split_at(at)) {
            if token.len() > 256 && !(lengths.contains(&left.len()) && lengths.contains(&right.len())) {
                continue;
            }
            interrupt::tick(token.len())?;
            if is_token(left) && is_token(right) {
                size += token.len() + 8;
                if size > MOST_BYTES {
                    let limit = MOST_BYTES >> 20;
                    return Err(Error::Config(format!(
                        "its merges are larger than the limit of {limit} MiB"
                    )));
                }
                memory::push(&mut merges, [left, right])?;
            }
        }
    }
    memory::ensure(3 * size)?;
    serde_json::to_vec(&merges).map_err(|error| Error::Config(error.to_string()))
}
