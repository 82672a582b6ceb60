//! Unigram training as it is defined: estimate scores, drop the pieces that matter least, and start again.
//!
//! All that looks at the words is behind [`Corpus`], which has a plain form and a fast one.

use hashbrown::HashSet;
use serde::Deserialize;
use tokenmill_core::runtime::{interrupt, memory};
use tokenmill_core::{Error, Result};

/// A character that is no piece scores this much below the lowest piece.
const UNKNOWN_PENALTY: f64 = 10.0;
const LEAST_EXPECTED_COUNT: f64 = 0.5;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub vocab_size: usize,
    /// These take the first ids, with a score of zero.
    pub first_tokens: Vec<String>,
    pub initial_alphabet: String,
    pub max_piece_length: usize,
    pub shrinking_factor: f64,
    pub n_sub_iterations: usize,
    pub seed_size: usize,
}

impl Default for Options {
    fn default() -> Self {
        let (first_tokens, initial_alphabet) = Default::default();
        Self {
            vocab_size: 8000,
            first_tokens,
            initial_alphabet,
            max_piece_length: 16,
            shrinking_factor: 0.75,
            n_sub_iterations: 2,
            seed_size: 1_000_000,
        }
    }
}

/// The words, and a list of pieces that starts with every character. Arrays run parallel to that list.
pub(super) trait Corpus {
    fn text(&self, piece: usize) -> String;

    /// How often each piece is expected, over all ways to segment the words.
    fn expected_counts(&self, scores: &[f64]) -> Result<Vec<f64>>;

    /// How often each stands in the best segmentations.
    fn uses(&self, scores: &[f64]) -> Result<Vec<u64>>;

    /// The best segmentation of a piece into others.
    fn parts(&self, piece: usize, scores: &[f64]) -> Vec<usize>;

    /// Makes these the list.
    fn keep(&mut self, pieces: &[usize]) -> Result<()>;
}

struct Model<C> {
    corpus: C,
    scores: Vec<f64>,
    /// For each character. One that is dropped stays in the list, since words need it, but counts as unknown.
    is_dropped: Vec<bool>,
}

/// `weights` are those of the corpus's pieces, of which the first `characters` are single characters.
pub(super) fn train(
    corpus: impl Corpus,
    weights: Vec<u64>,
    characters: usize,
    options: &Options,
) -> Result<Vec<(String, f64)>> {
    if !(options.shrinking_factor > 0.0 && options.shrinking_factor < 1.0) {
        return Err(Error::Config(format!(
            "shrinking_factor must be above 0 and below 1, not {}",
            options.shrinking_factor
        )));
    }
    let total = (weights.iter().map(|&weight| u128::from(weight)).sum::<u128>() as f64).ln();
    let scores = memory::collect(weights.into_iter().map(|weight| on_grid((weight as f64).ln() - total)))?;
    let mut model = Model { corpus, scores, is_dropped: vec![false; characters] };
    // A size that is too small fails here, before the work.
    model.finish(options)?;
    let wanted = options.vocab_size.saturating_mul(11) / 10;
    loop {
        (0..options.n_sub_iterations).try_for_each(|_| model.estimate())?;
        if model.size() <= wanted || model.scores.len() == characters {
            return model.finish(options);
        }
        model.prune(wanted.max((model.size() as f64 * options.shrinking_factor) as usize))?;
    }
}

impl<C: Corpus> Model<C> {
    fn is_live(&self, piece: usize) -> bool {
        self.is_dropped.get(piece) != Some(&true)
    }

    fn live(&self) -> impl Iterator<Item = usize> {
        (0..self.scores.len()).filter(|&piece| self.is_live(piece))
    }

    /// The unknown token counts too.
    fn size(&self) -> usize {
        self.live().count() + 1
    }

    fn lowest_score(&self) -> f64 {
        self.live().map(|piece| self.scores[piece]).fold(0.0, f64::min)
    }

    /// Keeps the characters and `others`.
    fn keep(&mut self, others: impl Iterator<Item = usize>) -> Result<()> {
        let pieces = memory::collect((0..self.is_dropped.len()).chain(others))?;
        self.scores = memory::collect(pieces.iter().map(|&piece| self.scores[piece]))?;
        let unknown = self.lowest_score() - UNKNOWN_PENALTY;
        self.scores
            .iter_mut()
            .zip(&self.is_dropped)
            .filter(|(_, is_dropped)| **is_dropped)
            .for_each(|(score, _)| *score = unknown);
        self.corpus.keep(&pieces)
    }

    fn estimate(&mut self) -> Result<()> {
        let counts = self.corpus.expected_counts(&self.scores)?;
        let stays = memory::collect(
            (0..counts.len()).map(|piece| self.is_live(piece) && counts[piece] >= LEAST_EXPECTED_COUNT),
        )?;
        let staying = || (0..counts.len()).filter(|&piece| stays[piece]);
        let total = digamma(staying().map(|piece| counts[piece]).sum());
        staying().for_each(|piece| self.scores[piece] = on_grid(digamma(counts[piece]) - total));
        self.is_dropped.iter_mut().zip(&stays).for_each(|(is_dropped, stays)| *is_dropped = !stays);
        let characters = self.is_dropped.len();
        self.keep(staying().filter(|&piece| piece >= characters))
    }

    /// Cuts the list down to `size`, by how much less likely the words become if a piece gives way to its parts.
    fn prune(&mut self, size: usize) -> Result<()> {
        let (characters, now) = (self.is_dropped.len(), self.size());
        let uses = self.corpus.uses(&self.scores)?;
        let total = uses.iter().sum::<u64>() as f64;
        let unknown_uses: u64 =
            (0..characters).filter(|&piece| !self.is_live(piece)).map(|piece| uses[piece]).sum();
        let mut losses = memory::with_capacity(uses.len())?;
        for piece in (characters..uses.len()).filter(|&piece| uses[piece] > 0) {
            let own = uses[piece] as f64;
            // The number of parts belongs where the size stands, but the reference has it so.
            let total_without = (total + own * (now - 1) as f64).ln();
            let uses_of = |part: usize| if self.is_live(part) { uses[part] } else { unknown_uses } as f64;
            let parts = self.corpus.parts(piece, &self.scores).into_iter();
            let without: f64 = parts.map(|part| on_grid((uses_of(part) + own).ln() - total_without)).sum();
            losses.push((own * (own.ln() - total.ln() - without), piece));
            interrupt::tick(64)?;
        }
        losses.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let room = size.saturating_sub(now - (uses.len() - characters));
        self.keep(losses.into_iter().take(room).map(|(_, piece)| piece))
    }

    /// The first tokens, and then by falling score every character and as many other pieces as fit.
    fn finish(&self, options: &Options) -> Result<Vec<(String, f64)>> {
        let (mut seen, lowest) = (HashSet::new(), self.lowest_score());
        let mut tokens: Vec<_> = options
            .first_tokens
            .iter()
            .filter(|&token| seen.insert(token.clone()))
            .map(|token| (token.clone(), 0.0))
            .collect();
        let (first, characters) = (tokens.len(), self.is_dropped.len());
        let scored =
            |piece: usize| (self.corpus.text(piece), self.is_live(piece).then_some(self.scores[piece]));
        let initial = options.initial_alphabet.chars().map(|c| (c.to_string(), None));
        let mut spare_scores = (0..).map(|step| lowest + f64::from(step) * 0.0001);
        for (text, score) in
            (0..characters).map(scored).chain(initial).filter(|(text, _)| seen.insert(text.clone()))
        {
            tokens.push((text, score.or_else(|| spare_scores.next()).unwrap_or(lowest)));
        }
        if tokens.len() > options.vocab_size {
            let (size, least) = (options.vocab_size, tokens.len());
            return Err(Error::Config(format!(
                "the size is {size}, but the special tokens and the alphabet alone take {least}"
            )));
        }
        let others =
            (characters..self.scores.len()).map(|piece| (self.corpus.text(piece), self.scores[piece]));
        for token in others.filter(|(text, _)| !seen.contains(text)).take(options.vocab_size - tokens.len()) {
            memory::restore_reserve().and_then(|()| memory::push(&mut tokens, token))?;
        }
        tokens[first..].sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        Ok(tokens)
    }
}

/// Rounds so that sums are exact, and a tie is one in whatever order they are added.
fn on_grid(score: f64) -> f64 {
    const STEPS: f64 = (1u64 << 34) as f64;
    (score * STEPS).round() / STEPS
}

/// By its recurrence up to 7, and then by its asymptotic series about x - 1/2.
fn digamma(x: f64) -> f64 {
    let steps = (7.0 - x).ceil().max(0.0);
    let shifted = x + steps - 0.5;
    let terms = [-127.0 / 30720.0, 31.0 / 8064.0, -7.0 / 960.0, 1.0 / 24.0];
    let series = terms.into_iter().fold(0.0, |sum, term| (sum + term) / (shifted * shifted));
    shifted.ln() + series - (0..steps as u32).map(|step| 1.0 / (x + f64::from(step))).sum::<f64>()
}

/// ln(e^a + e^b)
#[inline]
pub(super) fn log_sum(a: f64, b: f64) -> f64 {
    if a.min(b) == f64::NEG_INFINITY { a.max(b) } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}
