//! SentencePiece's own models, where no model of a tokenizer.json gives their ids. Each sees a whole text.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::{HashMap, HashSet};

use super::hidden::Hidden;
use super::trie::Trie;
use super::vocab::Vocab;
use crate::error::{Error, Result};
use crate::plan::{PieceAlgorithm, PieceModel};
use crate::runtime::{interrupt, memory};
use crate::stages::sink::Sink;
use crate::text::align::char_ranges;
use crate::text::span::Span;

/// Past this magnitude, the running sum is brought back to zero.
pub(crate) const LARGEST_SUM: f32 = 100_000.0;
/// How many characters ahead, and how deep into the trie, memory is asked for.
const PREFETCH_DISTANCE: usize = 6;
const PREFETCH_DEPTH: usize = 4;
const NOWHERE: u32 = u32::MAX;

pub(crate) struct SentencePiece {
    search: Search,
    pub unk_id: u32,
    reserved: HashSet<u32>,
    byte_ids: Option<Box<[Option<u32>; 256]>>,
}

enum Search {
    Unigram(RunningUnigram),
    /// A lower rank is a higher score.
    Bpe {
        ranks: HashMap<u32, u32>,
        unused: HashSet<u32>,
    },
    Word,
}

pub(crate) struct RunningUnigram {
    trie: Trie,
    /// By id, and NaN for what no search finds.
    scores: Vec<f32>,
    unk_score: f32,
}

/// The best path that ends at a byte position, by its last token.
#[derive(Clone, Copy)]
pub(crate) struct Path {
    sum: f32,
    /// The sum of the best path that ends here in another token.
    runner_up: f32,
    id: u32,
    /// The start of that token. Once the path is chosen, the end of the next one.
    link: u32,
}

impl SentencePiece {
    pub(super) fn new(plan: &PieceModel, vocab: &Vocab, scores: &[f64]) -> Result<Self> {
        let ids =
            |tokens: &[String]| tokens.iter().filter_map(|token| vocab.id(token)).collect::<HashSet<_>>();
        let search = match plan.algorithm {
            PieceAlgorithm::Unigram if scores.len() != vocab.len() => {
                return Err(Error::Config("a Unigram model needs one score for each token".into()));
            }
            PieceAlgorithm::Unigram => {
                let mut scores: Vec<_> = scores.iter().map(|&score| score as f32).collect();
                ids(&plan.reserved).into_iter().for_each(|id| scores[id as usize] = f32::NAN);
                Search::Unigram(RunningUnigram { trie: Trie::new(vocab)?, scores, unk_score: plan.unk_score })
            }
            PieceAlgorithm::Bpe => {
                let mut order: Vec<_> = plan.scores.values().copied().collect();
                order.sort_unstable_by(|a, b| b.total_cmp(a));
                let rank = |score: f32| order.partition_point(|&other| other > score) as u32;
                let ranks =
                    plan.scores.iter().filter_map(|(text, &score)| Some((vocab.id(text)?, rank(score))));
                Search::Bpe { ranks: ranks.collect(), unused: ids(&plan.unused) }
            }
            PieceAlgorithm::Word => Search::Word,
        };
        let missing =
            || Error::Config(format!("the unknown piece {:?} is not in the vocabulary", plan.unk_token));
        Ok(Self {
            search,
            reserved: ids(&plan.reserved),
            unk_id: vocab.id(&plan.unk_token).ok_or_else(missing)?,
            byte_ids: plan.byte_fallback.then(|| vocab.byte_fallback_ids()),
        })
    }

    pub(super) fn as_unigram(&self) -> Option<&RunningUnigram> {
        if let Search::Unigram(unigram) = &self.search { Some(unigram) } else { None }
    }

    /// Encodes a stretch that no piece reaches into or out of, and carries `sum` on to its end.
    pub fn encode_from(
        &self,
        unigram: &RunningUnigram,
        sum: f32,
        text: &str,
        sink: &mut Sink,
        lattice: &mut Vec<Path>,
    ) -> Result<f32> {
        unigram.search(self.unk_id, Hidden::NONE, sum, text, lattice)?;
        let mut out = Output { model: self, text, sink, unknown_from: None };
        out.push_path(lattice);
        out.end_unknown(text.len());
        Ok(lattice[text.len()].sum)
    }

    /// The best path through such a stretch: each id, and by how much it beat the next best way to its end.
    /// An unknown character is a step of its own, and leads by nothing if it is to be spelled in bytes.
    pub fn best_path<'a>(
        &'a self,
        unigram: &RunningUnigram,
        text: &str,
        lattice: &'a mut Vec<Path>,
    ) -> Result<impl Iterator<Item = (u32, f32)> + use<'a>> {
        unigram.search(self.unk_id, Hidden::NONE, 0.0, text, lattice)?;
        Ok(steps(lattice).map(|(_, Path { id, sum, runner_up, .. })| {
            (id, if id == self.unk_id && self.byte_ids.is_some() { 0.0 } else { sum - runner_up })
        }))
    }

    pub(super) fn encode(
        &self,
        vocab: &Vocab,
        hidden: Hidden,
        text: &str,
        sink: &mut Sink,
        lattice: &mut Vec<Path>,
    ) -> Result<()> {
        let mut out = Output { model: self, text, sink, unknown_from: None };
        let piece_at = |span: Span| hidden.visible(vocab.id(&text[span.range()]));
        let id_of = |span| piece_at(span).filter(|id| !self.reserved.contains(id)).unwrap_or(self.unk_id);
        match &self.search {
            Search::Unigram(unigram) => {
                unigram.search(self.unk_id, hidden, 0.0, text, lattice)?;
                out.push_path(lattice);
            }
            Search::Bpe { ranks, unused } => {
                let (mut pending, splits) = merge(text, |span| ranks.get(&piece_at(span)?).copied())?;
                pending.reverse();
                while let Some(span) = pending.pop() {
                    match splits
                        .get(&text[span.range()])
                        .filter(|_| piece_at(span).is_some_and(|id| unused.contains(&id)))
                    {
                        Some(&left) => pending.extend([
                            Span { start: span.start + left, ..span },
                            Span { end: span.start + left, ..span },
                        ]),
                        None => out.push(id_of(span), span),
                    }
                }
            }
            Search::Word => {
                let ends = text.match_indices('▁').map(|(at, _)| at).filter(|&at| at > 0).chain([text.len()]);
                let words = ends.scan(0, |start, end| Some(Span::new(std::mem::replace(start, end), end)));
                words.for_each(|word| out.push(id_of(word), word));
            }
        }
        out.end_unknown(text.len());
        Ok(())
    }
}

/// The tokens of the path that a search left in `lattice`.
fn steps(lattice: &[Path]) -> impl Iterator<Item = (Span, Path)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let end = (start + 1 < lattice.len()).then(|| lattice[start].link as usize)?;
        Some((Span::new(std::mem::replace(&mut start, end), end), lattice[end]))
    })
}

/// Joins neighbouring unknown pieces, or spells them in bytes.
struct Output<'a> {
    model: &'a SentencePiece,
    text: &'a str,
    sink: &'a mut Sink,
    unknown_from: Option<usize>,
}

impl Output<'_> {
    fn push_path(&mut self, lattice: &[Path]) {
        steps(lattice).for_each(|(span, path)| self.push(path.id, span));
    }

    #[inline]
    fn push(&mut self, id: u32, span: Span) {
        if id == self.model.unk_id {
            self.unknown_from.get_or_insert(span.start as usize);
        } else {
            self.end_unknown(span.start as usize);
            self.sink.push(id, span);
        }
    }

    #[inline]
    fn end_unknown(&mut self, end: usize) {
        let Some(start) = self.unknown_from.take() else { return };
        let (run, unk_id) = (&self.text[start..end], self.model.unk_id);
        if let Some(byte_ids) = &self.model.byte_ids {
            for (at, byte) in (start..).zip(run.bytes()) {
                self.sink.push(byte_ids[usize::from(byte)].unwrap_or(unk_id), Span::new(at, at + 1));
            }
        } else {
            self.sink.push(unk_id, Span::new(start, end));
            self.sink.spell(run);
            for (range, _) in char_ranges(run) {
                self.sink.note_unknown(Span::new(range.start, range.end).shifted(start), false);
            }
        }
    }
}

impl RunningUnigram {
    /// `None` for a piece that no search finds.
    #[inline(always)]
    pub fn score(&self, id: u32) -> Option<f32> {
        Some(self.scores[id as usize]).filter(|score| !score.is_nan())
    }

    /// What a step of a path adds to the sum.
    #[inline(always)]
    pub fn step_score(&self, id: u32) -> f32 {
        self.score(id).unwrap_or(self.unk_score)
    }

    pub fn largest_score(&self) -> f32 {
        self.scores.iter().fold(self.unk_score.abs(), |largest, score| largest.max(score.abs()))
    }

    /// Leaves the best path in `lattice`, linked forwards. One sum in single precision runs through the text, and
    /// its rounding decides ties.
    fn search(
        &self,
        unk_id: u32,
        hidden: Hidden,
        sum: f32,
        text: &str,
        lattice: &mut Vec<Path>,
    ) -> Result<()> {
        let trie = &self.trie;
        lattice.clear();
        lattice.try_reserve(text.len() + 1)?;
        lattice.resize(
            text.len() + 1,
            Path { sum: f32::NEG_INFINITY, runner_up: f32::NEG_INFINITY, id: 0, link: NOWHERE },
        );
        lattice[0].sum = sum;
        let (mut reached, mut ahead) = (0, text.chars());
        let mut prefetch_next = || {
            trie.prefetch(trie.root(), ahead.clone().take(PREFETCH_DEPTH));
            ahead.next();
        };
        let is_large = self.scores.len() > 1 << 16;
        (0..PREFETCH_DISTANCE).filter(|_| is_large).for_each(|_| prefetch_next());
        for (first, _) in char_ranges(text) {
            if is_large {
                prefetch_next();
            }
            let so_far = lattice[first.start].sum;
            if so_far.abs() > LARGEST_SUM {
                interrupt::check()?;
                lattice[first.start..=reached].iter_mut().for_each(|path| path.sum -= so_far);
            }
            let so_far = lattice[first.start].sum;
            let mut offer = |id: u32, score: f32, end: usize| {
                let best = &mut lattice[end];
                let path = Path { sum: so_far + score, runner_up: 0.0, id, link: first.start as u32 };
                let runner_up = best.runner_up.max(best.sum.min(path.sum));
                let is_better = (best.link == NOWHERE) | (path.sum > best.sum);
                *best = Path { runner_up, ..std::hint::select_unpredictable(is_better, path, *best) };
                reached = reached.max(end);
            };
            let (mut node, mut covered, mut rest) = (trie.root(), false, text[first.start..].chars());
            while let Some(child) = rest.next().and_then(|c| trie.step(node, c)) {
                node = child;
                if let Some(id) = hidden.visible(node.value())
                    && let Some(score) = self.score(id)
                {
                    let end = text.len() - rest.as_str().len();
                    offer(id, score, end);
                    covered |= end == first.end;
                }
            }
            if !covered {
                offer(unk_id, self.unk_score, first.end);
            }
        }
        let mut end = text.len();
        let mut start = lattice[end].link as usize;
        while end > 0 {
            (end, start) = (start, std::mem::replace(&mut lattice[start].link, end as u32) as usize);
        }
        Ok(())
    }
}

/// BPE by the text of neighbours, which need not be pieces themselves. Also gives, for each text that could be
/// made, the length of its left part.
fn merge(text: &str, rank_of: impl Fn(Span) -> Option<u32>) -> Result<(Vec<Span>, HashMap<&str, u32>)> {
    memory::ensure(64 * text.len())?;
    // By the start of each symbol its end, and by its end its start.
    let (mut ends, mut starts) = (vec![NOWHERE; text.len() + 1], vec![NOWHERE; text.len() + 1]);
    for (range, _) in char_ranges(text) {
        (ends[range.start], starts[range.end]) = (range.end as u32, range.start as u32);
    }
    let (mut agenda, mut splits) = (BinaryHeap::new(), HashMap::new());
    let mut joints: Vec<_> = char_ranges(text).map(|(range, _)| range.start as u32).collect();
    loop {
        for joint in joints.drain(..) {
            let span = Span { start: starts[joint as usize], end: ends[joint as usize] };
            if let Some(rank) =
                (span.start != NOWHERE && span.end != NOWHERE).then(|| rank_of(span)).flatten()
            {
                agenda.push(Reverse((rank, span.start, joint, span.end)));
                splits.insert(&text[span.range()], joint - span.start);
            }
        }
        let Some(Reverse((_, start, joint, end))) = agenda.pop() else { break };
        interrupt::tick(1)?;
        if (ends[start as usize], ends[joint as usize]) == (joint, end) {
            (ends[start as usize], ends[joint as usize], starts[end as usize]) = (end, NOWHERE, start);
            joints.extend([start, end]);
        }
    }
    let symbol =
        |start: u32| Some(Span { start, end: ends[start as usize] }).filter(|span| span.end != NOWHERE);
    Ok((std::iter::successors(symbol(0), |span| symbol(span.end)).collect(), splits))
}
