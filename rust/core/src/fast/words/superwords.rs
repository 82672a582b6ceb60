//! BPE whose late merges cross spaces, as in SuperBPE, so that a piece is a whole sentence and never repeats.
//!
//! While a piece has any merge below some rank left, it does one of those. So it first reaches the state in which
//! none is left, and fragments that no such merge crosses reach it on their own: they come from the cache. The
//! remaining merges then run over their tokens. A fragment may also stop early, since those go in the same order.

use crate::model::bpe::Bpe;
use crate::model::vocab::Vocab;
use crate::text::unicode::byte_alphabet::char_of;

/// The rank of the first merge that joins a word to the space after it.
pub(super) fn late_rank(bpe: &Bpe, vocab: &Vocab) -> Result<(u32, String), &'static str> {
    if !vocab.has_distinct_ids() {
        return Err("two tokens share an id");
    }
    let crosses = |pair: &[u32; 2]| {
        let [left, right] = pair.map(|id| vocab.token(id).unwrap_or_default());
        right.starts_with(char_of(b' ')) && left.ends_with(|c: char| c.is_ascii_graphic())
    };
    let mut merges = bpe.merges.pairs().zip(bpe.merges.ranks());
    let (_, rank) = merges.find(|(pair, _)| crosses(pair)).ok_or("no merge crosses a space")?;
    if (rank as usize) < bpe.merges.results().len() / 8 {
        return Err("merges cross spaces from the start");
    }
    Ok((rank, format!("words come from the cache as the first {rank} merges leave them")))
}
