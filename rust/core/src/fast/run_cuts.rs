//! Places inside a long run of letters, such as a chromosome, where BPE has a boundary whatever surrounds the run.
//!
//! The whole encoding has a boundary at the end of one of the tokens that could cover the start of a sample, and
//! likewise at its end. Between two boundaries it is the encoding of that text alone. If the sample has one token
//! in its middle from each such start, and up to each such end, then all those encodings can be spliced there, as
//! `words/windows.rs` shows. So the whole encoding has that token too.

use std::ops::Range;

use crate::model::Model;
use crate::model::bpe::{Bpe, Word};
use crate::stages::added::AddedTokens;

/// With longer tokens than this, a proof would cost too much. No part of a text is shorter.
const LONGEST_TOKEN: usize = 256;
/// The least text between an uncertain boundary and the middle.
const CALM: usize = 48;

pub(super) struct RunCuts {
    /// The most letters in a row that a token has, added ones and contractions included.
    longest: usize,
    /// What the normalizers make of each letter, if that is one.
    normalized: [Option<char>; 128],
}

impl RunCuts {
    /// Whether no added token can stand inside a run.
    pub fn go_with(added: &AddedTokens) -> bool {
        !spellings(added).any(|token| token.bytes().all(|byte| byte.is_ascii_alphabetic()))
    }

    /// No step may change or part the normalized letters of a word.
    pub fn new(model: &Model, added: &AddedTokens, normalize: impl Fn(char) -> Option<char>) -> Option<Self> {
        let tokens = model.tokens().map(|(token, _)| token).chain(spellings(added));
        let longest = tokens.fold("ll".len(), |longest, token| {
            let runs = token.as_bytes().split(|byte| !byte.is_ascii_alphabetic());
            if token.len() > longest { runs.map(<[u8]>::len).fold(longest, usize::max) } else { longest }
        });
        let normalized =
            std::array::from_fn(|byte| normalize(char::from(byte as u8)).filter(char::is_ascii_alphabetic));
        (longest <= LONGEST_TOKEN && model.vocab.has_distinct_ids()).then_some(Self { longest, normalized })
    }

    /// How many of the ASCII `letters` stand before a cut, if one is worth seeking with `rest` units to go.
    pub fn find(&self, model: &Model, letters: impl Iterator<Item = char>, rest: usize) -> Option<usize> {
        let (bpe, longest, len) = (model.as_bpe()?, self.longest, 6 * self.longest + 2 * CALM);
        let sample: String = letters.take(len).map_while(|c| self.normalized[c as usize]).collect();
        (sample.len() == len && rest > 2 * longest * longest).then_some(())?;
        let ids = (0..len).map(|at| model.vocab.id(&sample[at..=at])).collect::<Option<Vec<_>>>()?;
        let mut word = Word::default();
        let mut middle = |range| token_over(bpe, &ids, range, len / 2, &mut word);
        let is_token = |start: usize, end: usize| model.vocab.id(&sample[start..end]).is_some();
        let (first, last) = (longest, len - longest);
        let mut starts =
            (first + 1..=first + longest).filter(|&end| (end - longest..=first).any(|at| is_token(at, end)));
        let mut ends =
            (last - longest..last).filter(|&start| (last..=start + longest).any(|at| is_token(start, at)));
        let token = middle(first..last)?;
        let mut holds = |range| middle(range).as_ref() == Some(&token);
        (starts.all(|start| holds(start..last)) && ends.all(|end| holds(first..end))).then_some(token.start)
    }
}

fn spellings(added: &AddedTokens) -> impl Iterator<Item = &str> {
    added.all().iter().flat_map(|it| [&*it.token.content, &it.spelling])
}

/// The token over the letter `at` in the encoding of `range`.
fn token_over(
    bpe: &Bpe,
    ids: &[u32],
    range: Range<usize>,
    at: usize,
    word: &mut Word,
) -> Option<Range<usize>> {
    let tokens = word.merge_symbols(&ids[range.clone()], &bpe.merges).ok()?;
    tokens
        .map(|(_, span)| range.start + span.start as usize..range.start + span.end as usize)
        .find(|token| token.contains(&at))
}
