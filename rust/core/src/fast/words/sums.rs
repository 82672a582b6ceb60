//! Remembers words under a Unigram that sees whole texts, whose one running sum makes each depend on all before it.
//!
//! Between two characters that no token holds side by side, every path has a boundary. Only the rounding of the
//! sum can change the best path of a word between such cuts, so it is remembered if that path wins by more than
//! rounding can amount to. The sum then runs on over the scores of its steps, as it would have.

use std::ops::Range;
use std::sync::Arc;

use arrayvec::ArrayVec;

use super::cache::{Cache, has_room};
use super::gaps::Gaps;
use super::known::Known;
use super::table::{PADDING, Stored, Table};
use crate::error::Result;
use crate::model::running::{Running, Step};
use crate::model::{Model, ModelMemory};
use crate::plan::{self, Tuning};
use crate::runtime::simd::low_bits;
use crate::stages::quota::Quota;
use crate::stages::sink::Sink;
use crate::text::span::{Bounds, Pieces};
use crate::text::unicode::is_continuation;

const BLOCK: usize = 1024;
const LONGEST_WORD: usize = 32;

pub(crate) struct Sums {
    /// How many steps run before it.
    pub head_end: usize,
    /// What the last step writes for a space.
    space: char,
    /// By a byte and the next, whether a word ends between them.
    cuts: Box<[[bool; 256]; 256]>,
    /// The model's largest sum, less what one word can add.
    safe_sum: f64,
    cache: Cache,
    entries: usize,
}

#[derive(Default)]
pub(crate) struct SumsMemory {
    padded: String,
    cuts: Pieces,
    table: Option<Arc<Table>>,
    /// The steps of the words that are known. Each unknown character is one.
    steps: Vec<u32>,
    gaps: Box<Gaps>,
    /// For the new words of a block, and for any other stretch.
    models: [ModelMemory; 2],
    path: Vec<Step>,
}

impl Sums {
    pub fn new(
        steps: &[plan::Step],
        model: &Model,
        tuning: &Tuning,
    ) -> std::result::Result<(Self, String), &'static str> {
        let head_end = steps.iter().take_while(|step| matches!(step, plan::Step::Prefix { .. })).count();
        let space = match steps[head_end..] {
            [] => ' ',
            [plan::Step::SwapSpaces { to }] => to,
            _ => return Err("the model does not see whole texts"),
        };
        let (largest_sum, largest_score) = match (model.as_running_unigram(), model.as_unigram()) {
            (Some(unigram), _) => unigram.limits(),
            (_, Some(unigram)) => unigram.check_fusing(&model.vocab).map(|()| unigram.limits())?,
            _ => return Err("the model is not Unigram"),
        };
        let is_found =
            |&(_, id): &(&str, u32)| model.as_running_unigram().is_none_or(|unigram| unigram.finds(id));
        let sums = Self {
            head_end,
            space,
            cuts: cuts_of(model.vocab.iter().filter(is_found).map(|(token, _)| token), space),
            safe_sum: largest_sum - (LONGEST_WORD + 1) as f64 * (largest_score + 1.0),
            cache: Cache::default(),
            entries: tuning.cache_entries,
        };
        Ok((sums, "words whose best path wins clearly are remembered".into()))
    }

    /// Pushes the ids of `text`, which has been through the head. The sink is not tracked.
    pub fn encode(
        &self,
        model: &Model,
        text: &str,
        quota: Quota,
        sink: &mut Sink,
        memory: &mut SumsMemory,
    ) -> Result<()> {
        match (model.as_running_unigram(), model.as_unigram()) {
            (Some(unigram), _) => self.encode_with(unigram, text, quota, sink, memory),
            (_, Some(unigram)) => self.encode_with(unigram, text, quota, sink, memory),
            _ => Ok(()),
        }
    }

    fn encode_with<R: Running>(
        &self,
        model: &R,
        text: &str,
        quota: Quota,
        sink: &mut Sink,
        memory: &mut SumsMemory,
    ) -> Result<()> {
        let SumsMemory { padded, cuts, table, steps, gaps, models: [new_words, other], path } = memory;
        padded.clear();
        padded.try_reserve(text.len() + PADDING.len())?;
        padded.extend([text, PADDING]);
        let mut run =
            Run { sums: self, model, text, sum: R::Sum::default(), is_in_unknown: false, sink, path };
        for pieces in self.cut(padded, cuts)?.chunks(quota.wanted(run.sink).clamp(1, BLOCK)) {
            let (table, padded) = (self.cache.refresh(table, self.entries, false)?, padded.as_bytes());
            let Gaps { list: gaps, missed, cells, found, .. } = &mut **gaps;
            steps.clear();
            gaps.clear();
            Known { table, text: padded, alternate: false, out: steps, gaps, missed }.copy(pieces, |_| ())?;
            cells.clear();
            found.clear();
            new_words.matches.clear();
            for gap in &*gaps {
                // Beyond ASCII, the loop also leaves the words that are not at their homes.
                let first = found.len();
                if !table.read(table.find(&gap.probe), padded, gap.piece.range(), found) {
                    new_words.matches.push(&text[gap.piece.range()], self.space)?;
                }
                cells.push(first..found.len());
            }
            let (mut start, mut copied, mut offers) = (pieces.starts[0] as usize, 0, 0);
            for (gap, cells) in gaps.iter().zip(&*cells) {
                let word = gap.piece.range();
                run.copy(&steps[copied..gap.at], start..word.start, other)?;
                (start, copied) = (word.end, gap.at);
                if !cells.is_empty() {
                    run.copy(&found[cells.clone()], word, other)?;
                } else if run.search(word.clone(), new_words)? && word.len() <= LONGEST_WORD {
                    offers += 1;
                    if has_room(table) && matches!(table.find(&gap.probe), Stored::Nothing) {
                        let ids: ArrayVec<_, LONGEST_WORD> = run.path.iter().map(|step| step.id).collect();
                        table.insert(&gap.probe, padded, word, &ids);
                    }
                }
            }
            table.note_offers(offers);
            run.copy(&steps[copied..], start..pieces.ends[pieces.len() - 1] as usize, other)?;
            quota.check(run.sink)?;
        }
        run.sink.word += 1;
        Ok(())
    }

    fn cut<'a>(&self, padded: &str, words: &'a mut Pieces) -> Result<Bounds<'a>> {
        let len = padded.len() - PADDING.len();
        words.reset(padded)?;
        words.starts.push(0);
        for at in (0..len).step_by(64) {
            let block: &[u8; 65] = padded.as_bytes()[at..].first_chunk().expect("the text is padded");
            let ends_word = |at: usize| self.cuts[usize::from(block[at])][usize::from(block[at + 1])];
            let ends = (0..64).rfold(0, |ends, at| 2 * ends + u64::from(ends_word(at)));
            words.starts.push_bits(at + 1, ends & low_bits(len - at - 1));
        }
        words.starts.push(len);
        Ok(Bounds::between(words.starts.as_slice()))
    }
}

fn cuts_of<'a>(tokens: impl Iterator<Item = &'a str>, space: char) -> Box<[[bool; 256]; 256]> {
    let mut cuts: Box<[[bool; 256]; 256]> = bytemuck::zeroed_box();
    cuts.fill(std::array::from_fn(|byte| !is_continuation(byte as u8)));
    for token in tokens {
        for (at, c) in token.char_indices().skip(1) {
            // The text may have a space where the token has what stands for one.
            let bytes = |is_space: bool, at: usize| {
                [if is_space { b' ' } else { token.as_bytes()[at] }, token.as_bytes()[at]]
            };
            for before in bytes(token[..at].ends_with(space), at - 1) {
                bytes(c == space, at)
                    .into_iter()
                    .for_each(|after| cuts[usize::from(before)][usize::from(after)] = false);
            }
        }
    }
    cuts
}

/// The way through one text.
struct Run<'a, R: Running> {
    sums: &'a Sums,
    model: &'a R,
    text: &'a str,
    sum: R::Sum,
    is_in_unknown: bool,
    sink: &'a mut Sink,
    path: &'a mut Vec<Step>,
}

impl<R: Running> Run<'_, R> {
    /// Takes the remembered `steps` of a stretch, unless they bring the sum to where they are not proven.
    #[inline]
    fn copy(&mut self, steps: &[u32], stretch: Range<usize>, memory: &mut ModelMemory) -> Result<()> {
        let is_safe = |sum: R::Sum| sum.into().abs() < self.sums.safe_sum;
        let (mut sum, mut are_safe, mut has_unknown) = (self.sum, is_safe(self.sum), false);
        for &id in steps {
            sum = sum + self.model.step_score(id);
            (are_safe, has_unknown) = (are_safe & is_safe(sum), has_unknown | (id == self.model.unk_id()));
        }
        if steps.is_empty() {
            return Ok(());
        } else if !are_safe {
            memory.matches.clear();
            memory.matches.push(&self.text[stretch.clone()], self.sums.space)?;
            return self.search(stretch, memory).map(drop);
        }
        self.sum = sum;
        self.sink.reserve(steps.len())?;
        if has_unknown {
            steps.iter().for_each(|&id| self.push(id));
        } else {
            self.sink.ids.extend_from_slice(steps);
            self.is_in_unknown = false;
        }
        Ok(())
    }

    /// Encodes the stretch that is next among the matches in `memory`. Tells whether its path would win anywhere.
    fn search(&mut self, stretch: Range<usize>, memory: &mut ModelMemory) -> Result<bool> {
        let (text, before) = (&self.text[stretch], self.sum.into().abs());
        self.path.clear();
        self.path.try_reserve(text.len())?;
        self.sum = self.model.search(self.sum, text, memory, self.path)?;
        // Two paths are compared, here and elsewhere, and each has a step for each byte at most.
        let sums = 2.0 * R::LARGEST_SUM - self.sums.safe_sum + before;
        let least_lead = 2.1 * sums * R::HALF_EPSILON * text.len() as f64;
        let mut is_clear = before < self.sums.safe_sum;
        self.sink.reserve(4 * text.len())?;
        for at in 0..self.path.len() {
            let Step { id, span, lead } = self.path[at];
            is_clear &= f64::from(lead) > least_lead;
            match self.model.byte_ids() {
                Some(byte_ids) if id == self.model.unk_id() => {
                    is_clear = false;
                    for c in text[span.range()].chars().map(|c| if c == ' ' { self.sums.space } else { c }) {
                        let mut bytes = [0; 4];
                        let bytes = c.encode_utf8(&mut bytes).bytes();
                        self.sink.ids.extend(bytes.map(|byte| byte_ids[usize::from(byte)].unwrap_or(id)));
                    }
                }
                _ => self.push(id),
            }
        }
        Ok(is_clear)
    }

    /// Neighbouring unknown steps make one token.
    #[inline(always)]
    fn push(&mut self, id: u32) {
        let is_unknown = id == self.model.unk_id();
        if !(std::mem::replace(&mut self.is_in_unknown, is_unknown) & is_unknown) {
            self.sink.ids.push(id);
        }
    }
}
