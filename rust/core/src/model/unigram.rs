//! Unigram: the row of tokens with the highest sum of scores.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::ModelMemory;
use super::hidden::Hidden;
use super::matches::{Match, UNCOVERED};
use super::running::{Running, Step};
use crate::error::{Error, Result};
use crate::model::trie::Trie;
use crate::model::vocab::Vocab;
use crate::runtime::memory;
use crate::stages::sink::Sink;
use crate::text::align::char_ranges;
use crate::text::span::Span;

const UNKNOWN_PENALTY: f64 = 10.0;
/// The most bytes of a word for which [`Unigram::encode_next`] bounds the rounding of sums.
pub(crate) const LONGEST_CUT_WORD: usize = 1 << 11;

pub(crate) struct Unigram {
    trie: Trie,
    /// By id, and then that of a character that is no token.
    scores: Vec<f64>,
    /// Rounding cannot change the order of two paths whose scores are further apart than this.
    safe_margin: f64,
    pub(super) unk_id: Option<u32>,
    byte_ids: Option<Box<[Option<u32>; 256]>>,
}

/// The best path that ends at a byte position, by its last token.
#[derive(Clone, Copy)]
pub(crate) struct Best {
    score: f64,
    id: u32,
    /// The start of that token. Once the path is chosen, the end of the next one.
    link: u32,
}

impl Best {
    const UNREACHED: Self = Self { score: f64::NEG_INFINITY, id: 0, link: u32::MAX };

    /// The first of equal paths stays.
    #[inline(always)]
    fn offer(&mut self, other: Self) -> bool {
        let better = (self.link == u32::MAX) | (other.score > self.score);
        (self.id, self.link) = select_unpredictable(better, (other.id, other.link), (self.id, self.link));
        // In this form it needs no branch.
        self.score = if other.score > self.score { other.score } else { self.score };
        better
    }
}

impl Unigram {
    pub(super) fn new(
        vocab: &Vocab,
        mut scores: Vec<f64>,
        unk_id: Option<usize>,
        byte_fallback: bool,
    ) -> Result<Self> {
        if let Some(id) = unk_id.filter(|&id| id >= vocab.len()) {
            return Err(Error::Config(format!(
                "model.unk_id is {id}, but there are only {} tokens",
                vocab.len()
            )));
        }
        if scores.len() != vocab.len() {
            return Err(Error::Config("a Unigram model needs one score for each token".into()));
        }
        // A path has at most `steps` sums, each off by half an epsilon of at most `steps * largest`.
        // Two paths are compared, each summed in two ways.
        let largest = scores.iter().fold(0.0, |largest, score| score.abs().max(largest)) + UNKNOWN_PENALTY;
        let steps = (2 * LONGEST_CUT_WORD) as f64;
        let unk_score = scores.iter().copied().fold(f64::INFINITY, f64::min) - UNKNOWN_PENALTY;
        memory::push(&mut scores, unk_score)?;
        Ok(Self {
            trie: Trie::new(vocab, |_| true)?,
            safe_margin: 4.0 * steps * steps * largest * (f64::EPSILON / 2.0),
            scores,
            unk_id: unk_id.map(|id| id as u32),
            byte_ids: byte_fallback.then(|| vocab.byte_fallback_ids()),
        })
    }

    /// Encodes `word`, which is next among the memory's matches. Tells whether these are its tokens also as a stretch
    /// of a word that no token reaches into or out of: not if a choice was close enough for rounding to decide, or if
    /// unknown text could fuse.
    pub fn encode_next(
        &self,
        vocab: &Vocab,
        hidden: Hidden,
        word: &str,
        sink: &mut Sink,
        memory: &mut ModelMemory,
    ) -> Result<bool> {
        let closest = self.relax(hidden, 0.0, word, memory)?;
        Ok(self.emit(vocab, hidden, word, &memory.lattice, sink) && closest > self.safe_margin)
    }

    #[inline(always)]
    fn score(&self, id: u32) -> f64 {
        self.scores[(id as usize).min(self.scores.len() - 1)]
    }

    /// Leaves the best path in the lattice, linked forwards, and tells how close the closest choice was.
    #[inline]
    fn relax(&self, hidden: Hidden, sum: f64, word: &str, memory: &mut ModelMemory) -> Result<f64> {
        let ModelMemory { matches, lattice, .. } = memory;
        lattice.clear();
        lattice.try_reserve(word.len() + 1)?;
        lattice.resize(word.len() + 1, Best::UNREACHED);
        lattice[0].score = sum;
        let mut closest = f64::INFINITY;
        matches.read(&self.trie, hidden, &self.scores, |matches| {
            for &Match { start, end, id } in matches {
                let own = self.score(id);
                let path = Best { score: own + lattice[start as usize].score, id, link: start };
                let best = &mut lattice[end as usize];
                let lead = (path.score - best.score).abs();
                closest = if lead < closest { lead } else { closest };
                let is_better = best.offer(path);
                if self.unk_id.is_none() && is_better && id == UNCOVERED {
                    let c = &word[start as usize..end as usize];
                    return Err(Error::Encode(format!(
                        "{c:?} is not in the vocabulary, and the model has no unk_id"
                    )));
                }
            }
            Ok(())
        })?;
        reverse_path(lattice);
        Ok(closest)
    }

    /// Fails unless each run of unknown steps gives just the unknown token.
    pub fn check_fusing(&self, vocab: &Vocab) -> std::result::Result<(), &'static str> {
        let unk_token = self.unk_id.and_then(|id| vocab.token(id)).ok_or("unknown text is an error")?;
        // Otherwise a token beats the unknown steps that spell it.
        let may_be_token = self.score(UNCOVERED) > -UNKNOWN_PENALTY
            || self.largest_score() > 1e4
            || vocab
                .iter()
                .filter(|(token, _)| token.len() >= unk_token.len() && token.contains(unk_token))
                .count()
                > 1;
        match self.byte_ids {
            None if !may_be_token => Ok(()),
            _ => Err("unknown text is spelled as a whole"),
        }
    }

    fn emit(&self, vocab: &Vocab, hidden: Hidden, word: &str, lattice: &[Best], sink: &mut Sink) -> bool {
        let token_from =
            |start: usize| (lattice[lattice[start].link as usize].id, lattice[start].link as usize);
        let is_unknown = |id| id == UNCOVERED || Some(id) == self.unk_id;
        let (mut start, mut is_known) = (0, true);
        while start < word.len() {
            let (id, mut end) = token_from(start);
            match self.unk_id.filter(|_| is_unknown(id)) {
                None => sink.push(id, Span::new(start, end)),
                Some(unk_id) => {
                    is_known = false;
                    while end < word.len() && is_unknown(token_from(end).0) {
                        end = token_from(end).1;
                    }
                    if !self.emit_otherwise(vocab, hidden, word, start..end, sink) {
                        sink.push(unk_id, Span::new(start, end));
                        sink.spell(&word[start..end]);
                        char_ranges(&word[start..end]).for_each(|(at, _)| {
                            sink.note_unknown(Span::new(at.start, at.end).shifted(start), false)
                        });
                    }
                }
            }
            start = end;
        }
        is_known
    }

    /// A run of unknown characters may still be a token as a whole, or be spelled in bytes.
    fn emit_otherwise(
        &self,
        vocab: &Vocab,
        hidden: Hidden,
        word: &str,
        run: Range<usize>,
        sink: &mut Sink,
    ) -> bool {
        let (text, span) = (&word[run.clone()], Span::new(run.start, run.end));
        if let Some(id) = hidden.visible(vocab.id(text)) {
            sink.push(id, span);
            return true;
        }
        let Some(byte_ids) = &self.byte_ids else { return false };
        let ids = text.bytes().map(|byte| byte_ids[usize::from(byte)]);
        let spellable = ids.clone().all(|id| hidden.visible(id).is_some());
        if spellable {
            ids.flatten().for_each(|id| sink.push(id, span));
        }
        spellable
    }
}

impl Running for Unigram {
    type Sum = f64;
    const LARGEST_SUM: f64 = 1e9;
    const HALF_EPSILON: f64 = f64::EPSILON / 2.0;

    fn largest_score(&self) -> f64 {
        self.scores.iter().fold(0.0, |largest, score| largest.max(score.abs()))
    }

    fn unk_id(&self) -> u32 {
        self.unk_id.unwrap_or(UNCOVERED)
    }

    fn byte_ids(&self) -> Option<&[Option<u32>; 256]> {
        self.byte_ids.as_deref()
    }

    #[inline(always)]
    fn step_score(&self, id: u32) -> f64 {
        self.score(select_unpredictable(id == self.unk_id(), UNCOVERED, id))
    }

    fn search(&self, sum: f64, word: &str, memory: &mut ModelMemory, path: &mut Vec<Step>) -> Result<f64> {
        let (closest, lattice) = (self.relax(Hidden::NONE, sum, word, memory)? as f32, &memory.lattice);
        let mut start = 0;
        while start < word.len() {
            let end = lattice[start].link as usize;
            let (id, lead) = match lattice[end].id {
                UNCOVERED => (self.unk_id(), closest),
                // Its spelling has a score of its own, which the id does not tell.
                id => (id, if id == self.unk_id() { 0.0 } else { closest }),
            };
            path.push(Step { id, span: Span::new(std::mem::replace(&mut start, end), end), lead });
        }
        Ok(lattice[start].score)
    }
}

/// Turns the backward links of the best path into forward ones.
fn reverse_path(lattice: &mut [Best]) {
    let mut end = lattice.len() - 1;
    let mut start = lattice[end].link as usize;
    while end > 0 {
        (end, start) = (start, std::mem::replace(&mut lattice[start].link, end as u32) as usize);
    }
}
