//! Unigram: the row of tokens with the highest sum of scores.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::hidden::Hidden;
use crate::error::{Error, Result};
use crate::model::trie::Trie;
use crate::model::vocab::Vocab;
use crate::runtime::interrupt;
use crate::runtime::simd::prefetch;
use crate::stages::sink::Sink;
use crate::text::align::char_ranges;
use crate::text::span::Span;

/// How many characters ahead, and how deep into the trie, memory is asked for.
const PREFETCH_DISTANCE: usize = 8;
const PREFETCH_DEPTH: usize = 5;
const UNKNOWN_PENALTY: f64 = 10.0;
/// Stands in the lattice for a character that no token covers.
const UNCOVERED: u32 = u32::MAX;
/// The most bytes of a word for which [`Unigram::encode_fragment`] bounds the rounding of sums.
pub(crate) const LONGEST_CUT_WORD: usize = 1 << 11;

pub(crate) struct Unigram {
    trie: Trie,
    scores: Vec<f64>,
    unk_score: f64,
    /// Rounding cannot change the order of two paths whose scores are further apart than this.
    safe_margin: f64,
    pub(super) unk_id: Option<u32>,
    byte_ids: Option<Box<[Option<u32>; 256]>>,
}

/// A token that could stand in a word.
struct Edge {
    span: Span,
    id: u32,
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
    const UNREACHED: Self = Self { score: 0.0, id: 0, link: u32::MAX };

    /// The first of equal paths stays.
    #[inline(always)]
    fn offer(&mut self, other: Self) -> bool {
        let better = (self.link == u32::MAX) | (other.score > self.score);
        *self = std::hint::select_unpredictable(better, other, *self);
        better
    }
}

impl Unigram {
    pub(super) fn new(
        vocab: &Vocab,
        scores: Vec<f64>,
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
        Ok(Self {
            trie: Trie::new(vocab)?,
            safe_margin: 4.0 * steps * steps * largest * (f64::EPSILON / 2.0),
            unk_score: scores.iter().copied().fold(f64::INFINITY, f64::min) - UNKNOWN_PENALTY,
            scores,
            unk_id: unk_id.map(|id| id as u32),
            byte_ids: byte_fallback.then(|| vocab.byte_fallback_ids()),
        })
    }

    /// Encodes a stretch of a word that no token reaches into or out of. Tells whether these are its tokens
    /// in any such word: not if a choice was close enough for rounding to decide, or if unknown text could fuse.
    pub fn encode_fragment(
        &self,
        vocab: &Vocab,
        fragment: &str,
        sink: &mut Sink,
        lattice: &mut Vec<Best>,
    ) -> Result<bool> {
        sink.reserve_for(fragment)?;
        let is_settled = self.encode(vocab, Hidden::NONE, fragment, sink, lattice)?;
        sink.word += 1;
        Ok(is_settled)
    }

    /// Tells whether every choice was clear and every character known.
    pub(super) fn encode(
        &self,
        vocab: &Vocab,
        hidden: Hidden,
        word: &str,
        sink: &mut Sink,
        lattice: &mut Vec<Best>,
    ) -> Result<bool> {
        lattice.clear();
        lattice.try_reserve(word.len() + 1)?;
        lattice.resize(word.len() + 1, Best::UNREACHED);
        let is_clear = self.search(hidden, word, lattice)?;
        reverse_path(lattice);
        Ok(self.emit(vocab, hidden, word, lattice, sink) && is_clear)
    }

    fn search(&self, hidden: Hidden, word: &str, lattice: &mut [Best]) -> Result<bool> {
        let mut ahead = word.chars();
        let mut prefetch_next = |depth: usize| {
            let rest = ahead.clone();
            // Tokens are short where characters are words.
            if let Some(c) = ahead.next() {
                self.trie.prefetch(self.trie.root(), rest.take(if c < '\u{2E80}' { depth } else { 3 }));
            }
        };
        prefetch_next(12);
        (1..PREFETCH_DISTANCE).for_each(|_| prefetch_next(PREFETCH_DEPTH));
        let (mut edges, mut is_clear) = (ArrayVec::<Edge, 256>::new(), true);
        let mut add = |edge: Edge| {
            if edges.is_full() {
                is_clear &= self.relax(word, lattice, edges.drain(..))?;
            }
            edges.push(edge);
            Ok::<_, Error>(())
        };
        for (count, (first, _)) in char_ranges(word).enumerate() {
            prefetch_next(PREFETCH_DEPTH);
            if count % (1 << 20) == (1 << 20) - 1 {
                interrupt::check()?;
            }
            let (mut node, mut covered) = (self.trie.root(), false);
            let mut rest = word[first.start..].chars();
            while let Some(child) = rest.next().and_then(|c| self.trie.step(node, c)) {
                node = child;
                if let Some(id) = hidden.visible(node.value()) {
                    let end = word.len() - rest.as_str().len();
                    prefetch(&self.scores[id as usize]);
                    add(Edge { span: Span::new(first.start, end), id })?;
                    covered |= end == first.end;
                }
            }
            if !covered {
                add(Edge { span: Span::new(first.start, first.end), id: UNCOVERED })?;
            }
        }
        Ok(self.relax(word, lattice, edges.drain(..))? && is_clear)
    }

    /// Offers each edge, in order of their starts. Doing so only now gives their scores time to arrive.
    #[inline]
    fn relax(&self, word: &str, lattice: &mut [Best], edges: impl Iterator<Item = Edge>) -> Result<bool> {
        let mut is_clear = true;
        for Edge { span, id } in edges {
            let own = self.scores.get(id as usize).unwrap_or(&self.unk_score);
            let path = Best { score: own + lattice[span.start as usize].score, id, link: span.start };
            let best = &mut lattice[span.end as usize];
            is_clear &= (best.link == u32::MAX) | ((path.score - best.score).abs() > self.safe_margin);
            if best.offer(path) & (id == UNCOVERED) && self.unk_id.is_none() {
                let c = &word[span.range()];
                return Err(Error::Encode(format!(
                    "{c:?} is not in the vocabulary, and the model has no unk_id"
                )));
            }
        }
        Ok(is_clear)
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

/// Turns the backward links of the best path into forward ones.
fn reverse_path(lattice: &mut [Best]) {
    let mut end = lattice.len() - 1;
    let mut start = lattice[end].link as usize;
    while end > 0 {
        (end, start) = (start, std::mem::replace(&mut lattice[start].link, end as u32) as usize);
    }
}
