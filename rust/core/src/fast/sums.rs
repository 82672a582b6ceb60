//! Remembers words under SentencePiece's Unigram, whose one running sum makes each depend on all before it.
//!
//! Between two characters that no piece holds side by side, every path has a boundary. Only the rounding of the
//! sum can change the best path of a word between such cuts, so it is remembered if that path wins by more than
//! rounding can amount to. The sum then runs on over the scores of its tokens, as it would have.

use std::hash::BuildHasher;

use arrayvec::ArrayVec;
use bytemuck::{Pod, Zeroable};
use foldhash::fast::FixedState;

use crate::error::Result;
use crate::model::Model;
use crate::model::sentence_piece::{LARGEST_SUM, Path};
use crate::plan::Step;
use crate::runtime::interrupt;
use crate::runtime::simd::{bits, prefetch};
use crate::stages::sink::Sink;

const WINDOW: usize = 64;
const KEY_BYTES: usize = 24;
const MOST_IDS: usize = 9;
/// Half the spacing of single-precision numbers near [`LARGEST_SUM`].
const ROUNDING: f32 = 1.0 / 256.0;
const UNSETTLED: u32 = u32::MAX;

pub(crate) struct Sums {
    /// By a byte and the next, whether a word ends between them.
    cuts: Vec<[bool; 256]>,
    /// Below this magnitude, no word that fits a key takes the sum past [`LARGEST_SUM`].
    safe_sum: f32,
    entries: usize,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Entry {
    /// The word, and its length in the last byte.
    key: [u64; 3],
    count: u32,
    ids: [u32; MOST_IDS],
}

#[derive(Default)]
pub(crate) struct SumsMemory {
    entries: Vec<Entry>,
    word: String,
    lattice: Vec<Path>,
}

impl Sums {
    pub fn new(
        steps: &[Step],
        model: &Model,
        entries: usize,
    ) -> std::result::Result<(Self, String), &'static str> {
        let (_, unigram) = model.as_running_unigram().ok_or("the model is not SentencePiece's Unigram")?;
        if steps != [Step::SwapSpaces { to: '▁' }] {
            return Err("spaces are not escaped last");
        }
        let unescaped = |c: char| if c == '▁' { ' ' } else { c };
        let pieces =
            || model.vocab.iter().filter(|&(_, id)| unigram.score(id).is_some()).map(|(piece, _)| piece);
        // A cut comes only before an ASCII piece, so unknown text is never parted.
        let mut starts = [false; 256];
        for c in pieces().filter_map(|piece| piece.parse::<char>().ok()).filter(|&c| c != ' ').map(unescaped)
        {
            starts[c as usize % 256] |= c.is_ascii();
        }
        let mut cuts = vec![starts; 256];
        for piece in pieces() {
            for (at, c) in piece.char_indices().skip(1).filter(|&(_, c)| unescaped(c).is_ascii()) {
                let before = piece.as_bytes()[at - 1];
                for before in [before, if piece[..at].ends_with('▁') { b' ' } else { before }] {
                    cuts[usize::from(before)][unescaped(c) as usize] = false;
                }
            }
        }
        let safe_sum = LARGEST_SUM - (KEY_BYTES + 1) as f32 * (unigram.largest_score() + 1.0);
        let sums = Self { cuts, safe_sum, entries: entries.clamp(1, 1 << 16).next_power_of_two() };
        Ok((sums, "words whose best path wins clearly are remembered".into()))
    }

    /// Pushes the ids of `text`, whose spaces are not yet escaped. The sink is not tracked.
    pub fn encode(&self, model: &Model, text: &str, sink: &mut Sink, memory: &mut SumsMemory) -> Result<()> {
        let Some((pieces, unigram)) = model.as_running_unigram() else { return Ok(()) };
        let SumsMemory { entries, word: escaped, lattice } = memory;
        entries.try_reserve(self.entries - entries.len())?;
        entries.resize(self.entries, Entry::zeroed());
        let (mut sum, mut start, bytes) = (0.0_f32, 0, text.as_bytes());
        let mut words = ArrayVec::<_, WINDOW>::new();
        for from in (1..=bytes.len()).step_by(WINDOW) {
            let pairs = bytes[from - 1..].windows(2).take(WINDOW).enumerate();
            let mut ends = pairs.fold(0, |ends, (at, pair)| {
                ends | u64::from(self.cuts[usize::from(pair[0])][usize::from(pair[1])]) << at
            });
            ends |= 1_u64.unbounded_shl((bytes.len() - from) as u32);
            for end in bits(ends).map(|at| from + at) {
                let key = key_of(&bytes[start..], end - start);
                let slot =
                    FixedState::default().hash_one((key[0], key[1], key[2])) as usize & (self.entries - 1);
                prefetch(&entries[slot]);
                words.push((&text[std::mem::replace(&mut start, end)..end], key, slot));
            }
            for (word, key, slot) in words.drain(..) {
                if word.len() < KEY_BYTES && sum.abs() < self.safe_sum {
                    let entry = &mut entries[slot];
                    if entry.key != key {
                        // Two paths are compared, here and in the text, and each has a step for each character at most.
                        let least_lead = 2.1 * ROUNDING * word.len() as f32;
                        (entry.key, entry.count) = (key, UNSETTLED);
                        let path = pieces.best_path(unigram, escape(word, escaped)?, lattice)?;
                        let steps = path.enumerate().try_fold(0, |_, (at, (id, lead))| {
                            *entry.ids.get_mut(at)? = id;
                            (lead > least_lead).then_some(at as u32 + 1)
                        });
                        entry.count = steps.unwrap_or(UNSETTLED);
                    }
                    if let Some(ids) = entry.ids.get(..entry.count as usize) {
                        sink.ids.try_reserve(MOST_IDS)?;
                        let mut was_unknown = false;
                        for &id in ids {
                            let is_unknown = id == pieces.unk_id;
                            if !(std::mem::replace(&mut was_unknown, is_unknown) & is_unknown) {
                                sink.ids.push(id);
                            }
                            sum += unigram.step_score(id);
                        }
                        continue;
                    }
                }
                let word = escape(word, escaped)?;
                sink.reserve_for(word)?;
                sum = pieces.encode_from(unigram, sum, word, sink, lattice)?;
            }
        }
        sink.word += 1;
        interrupt::tick(text.len())
    }
}

fn escape<'a>(word: &str, escaped: &'a mut String) -> Result<&'a str> {
    escaped.clear();
    escaped.try_reserve(3 * word.len())?;
    escaped.extend(word.chars().map(|c| if c == ' ' { '▁' } else { c }));
    interrupt::tick(word.len()).map(|()| escaped.as_str())
}

/// The first `len` bytes of `text`, if they fit.
#[inline(always)]
fn key_of(text: &[u8], len: usize) -> [u64; 3] {
    let block = text.first_chunk().copied().unwrap_or_else(|| {
        let mut block = [0; KEY_BYTES];
        block[..text.len()].copy_from_slice(text);
        block
    });
    let word = |at: usize| {
        let kept = len.saturating_sub(8 * at).min(8) as u32;
        u64::from_le_bytes(block.as_chunks().0[at]) & !u64::MAX.unbounded_shl(8 * kept)
    };
    [word(0), word(1), word(2) | (len as u64) << 56]
}
