//! SentencePiece's own models, where no model of a tokenizer.json gives their ids. Each sees a whole text.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hint::select_unpredictable;

use hashbrown::{HashMap, HashSet};

use super::ModelMemory;
use super::hidden::Hidden;
use super::matches::{Match, UNCOVERED};
use super::running::{Running, Step};
use super::trie::Trie;
use super::vocab::Vocab;
use crate::error::{Error, Result};
use crate::plan::{PieceAlgorithm, PieceModel};
use crate::runtime::{interrupt, memory};
use crate::stages::sink::Sink;
use crate::text::align::char_ranges;
use crate::text::span::Span;

/// Past this magnitude, the running sum is brought back to zero.
const LARGEST_SUM: f32 = 100_000.0;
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
    /// By id, and NaN for what no search finds. The unknown piece has that of a character that is no piece.
    scores: Vec<f32>,
    unk_id: u32,
    byte_ids: Option<Box<[Option<u32>; 256]>>,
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
        let missing =
            || Error::Config(format!("the unknown piece {:?} is not in the vocabulary", plan.unk_token));
        let unk_id = vocab.id(&plan.unk_token).ok_or_else(missing)?;
        let byte_ids = plan.byte_fallback.then(|| vocab.byte_fallback_ids());
        let search = match plan.algorithm {
            PieceAlgorithm::Unigram if scores.len() != vocab.len() => {
                return Err(Error::Config("a Unigram model needs one score for each token".into()));
            }
            PieceAlgorithm::Unigram => {
                let mut scores: Vec<_> = scores.iter().map(|&score| score as f32).collect();
                ids(&plan.reserved).into_iter().for_each(|id| scores[id as usize] = f32::NAN);
                let trie = Trie::new(vocab, |id| id != unk_id && !scores[id as usize].is_nan())?;
                scores[unk_id as usize] = plan.unk_score;
                Search::Unigram(RunningUnigram { trie, scores, unk_id, byte_ids: byte_ids.clone() })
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
        Ok(Self { search, reserved: ids(&plan.reserved), unk_id, byte_ids })
    }

    pub(super) fn as_unigram(&self) -> Option<&RunningUnigram> {
        if let Search::Unigram(unigram) = &self.search { Some(unigram) } else { None }
    }

    pub(super) fn encode(
        &self,
        vocab: &Vocab,
        hidden: Hidden,
        text: &str,
        sink: &mut Sink,
        memory: &mut ModelMemory,
    ) -> Result<()> {
        let mut out = Output { model: self, text, sink, unknown_from: None };
        let piece_at = |span: Span| hidden.visible(vocab.id(&text[span.range()]));
        let id_of = |span| piece_at(span).filter(|id| !self.reserved.contains(id)).unwrap_or(self.unk_id);
        match &self.search {
            Search::Unigram(unigram) => {
                memory.matches.clear();
                memory.matches.push(text, ' ')?;
                unigram.relax(hidden, 0.0, text.len(), memory)?;
                steps(&memory.paths).for_each(|(span, path)| out.push(path.id, span));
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
    /// Whether a search can find the piece.
    pub fn finds(&self, id: u32) -> bool {
        id != self.unk_id && !self.scores[id as usize].is_nan()
    }

    /// Leaves the best path of the next word in the memory, linked forwards. One sum in single precision runs through
    /// the text, and its rounding decides ties.
    #[inline]
    fn relax(&self, hidden: Hidden, sum: f32, len: usize, memory: &mut ModelMemory) -> Result<()> {
        let ModelMemory { matches, paths: lattice, .. } = memory;
        lattice.clear();
        lattice.try_reserve(len + 1)?;
        lattice.resize(
            len + 1,
            Path { sum: f32::NEG_INFINITY, runner_up: f32::NEG_INFINITY, id: 0, link: NOWHERE },
        );
        lattice[0].sum = sum;
        let mut reached = 0;
        matches.read(&self.trie, hidden, &self.scores, |matches| {
            let lattice = &mut lattice[..];
            for &Match { start, end, id } in matches {
                let so_far = lattice[start as usize].sum;
                if so_far.abs() > LARGEST_SUM {
                    lattice[start as usize..=reached].iter_mut().for_each(|path| path.sum -= so_far);
                }
                let id = select_unpredictable(id == UNCOVERED, self.unk_id, id);
                let sum = lattice[start as usize].sum + self.step_score(id);
                let best = &mut lattice[end as usize];
                let is_better = (best.link == NOWHERE) | (sum > best.sum);
                (best.id, best.link) = select_unpredictable(is_better, (id, start), (best.id, best.link));
                // In these forms they need no branch.
                let worse = if sum < best.sum { sum } else { best.sum };
                best.runner_up = if worse > best.runner_up { worse } else { best.runner_up };
                best.sum = if sum > best.sum { sum } else { best.sum };
                reached = reached.max(end as usize);
            }
            Ok(())
        })?;
        let mut end = len;
        let mut start = lattice[end].link as usize;
        while end > 0 {
            (end, start) = (start, std::mem::replace(&mut lattice[start].link, end as u32) as usize);
        }
        Ok(())
    }
}

impl Running for RunningUnigram {
    type Sum = f32;
    const LARGEST_SUM: f64 = LARGEST_SUM as f64;
    const HALF_EPSILON: f64 = f32::EPSILON as f64 / 2.0;

    fn largest_score(&self) -> f64 {
        self.scores.iter().fold(0.0_f32, |largest, score| largest.max(score.abs())).into()
    }

    fn unk_id(&self) -> u32 {
        self.unk_id
    }

    fn byte_ids(&self) -> Option<&[Option<u32>; 256]> {
        self.byte_ids.as_deref()
    }

    #[inline(always)]
    fn step_score(&self, id: u32) -> f32 {
        self.scores[id as usize]
    }

    fn search(&self, sum: f32, word: &str, memory: &mut ModelMemory, path: &mut Vec<Step>) -> Result<f32> {
        self.relax(Hidden::NONE, sum, word.len(), memory)?;
        path.extend(steps(&memory.paths).map(|(span, it)| Step {
            id: it.id,
            span,
            lead: it.sum - it.runner_up,
        }));
        Ok(memory.paths[word.len()].sum)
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
