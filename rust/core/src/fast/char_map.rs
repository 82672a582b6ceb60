//! A chain of normalizers as one table from characters to their output.
//!
//! Most characters normalize the same wherever they stand. Those that do not, such as combining
//! marks, go through the plain stages together with their neighbours.

use unicode_normalization_alignments::{
    IsNormalized, UnicodeNormalization, char::canonical_combining_class, is_nfc_quick,
};
use unicode_segmentation::UnicodeSegmentation;

use super::inert::Inert;
use super::report::Report;
use crate::error::Result;
use crate::plan::{Accelerator, Normalizer, Pattern};
use crate::runtime::memo::{CharMemo, Short, ShortMemo};
use crate::runtime::simd::{self, Kernel, Level, Simd, low_bits};
use crate::stages::normalize::{Chain, Normalize, SentencePiece};
use crate::text::align::{Rewrite, char_ranges};
use crate::text::span::Span;
use crate::text::unicode::multibyte_at;

const SAME: u8 = 0;
const MAPPED: u8 = 1;
const CONTEXTUAL: u8 = 2;
/// In the ASCII table: not one byte for one byte.
const IRREGULAR: u8 = 0x80;
const MAPPED_CHARS: usize = 0x20000;

/// How a stage looks at a character's neighbours.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Context {
    None,
    Reorders,
    Composes,
    Graphemes,
}

fn context_of(normalizer: &Normalizer) -> Option<Context> {
    match normalizer {
        Normalizer::Nfd | Normalizer::Nfkd => Some(Context::Reorders),
        Normalizer::Nfc | Normalizer::Nfkc => Some(Context::Composes),
        Normalizer::Precompiled { .. } => Some(Context::Graphemes),
        Normalizer::Replace { pattern: Pattern::Literal(text), .. } if text.chars().count() == 1 => {
            Some(Context::None)
        }
        Normalizer::Replace { .. }
        | Normalizer::Strip { .. }
        | Normalizer::Prepend { .. }
        | Normalizer::SentencePiece(_) => None,
        _ => Some(Context::None),
    }
}

/// Whether the normalizer's reach ends at the next ordinary character.
pub(super) fn is_local(normalizer: &Normalizer) -> bool {
    context_of(normalizer).is_some()
}

/// Replaces each run of local stages by a table.
pub(crate) fn fuse_normalizers(
    planned: &[Normalizer],
    stages: Vec<Box<dyn Normalize>>,
    level: Level,
    report: &mut Report,
) -> Vec<Box<dyn Normalize>> {
    let describe = || match planned
        .iter()
        .filter(|it| is_local(it) || matches!(it, Normalizer::SentencePiece(_)))
        .count()
    {
        0 => Err("no normalizer works character by character"),
        count => Ok(((), format!("{count} of {} normalizing steps are a table", planned.len()))),
    };
    if report.attempt(Accelerator::CharMap, describe).is_none() {
        return stages;
    }
    let mut stages = stages.into_iter();
    let fuse = |run: &[Normalizer]| -> Option<Box<dyn Normalize>> {
        let contexts: Vec<_> = run.iter().filter_map(context_of).collect();
        if contexts.is_empty() {
            let stage = stages.next();
            let Normalizer::SentencePiece(plan) = &run[0] else { return stage };
            return SentencePiece::new(plan).map_or(stage, |plain| Some(Box::new(Inert::new(plain, level))));
        }
        Some(Box::new(CharMap::new(stages.by_ref().take(run.len()).collect(), contexts, level)))
    };
    planned.chunk_by(|a, b| is_local(a) && is_local(b)).filter_map(fuse).collect()
}

/// Whether the text joins no grapheme of an ordinary neighbour. A Hangul syllable joins all that a letter
/// does, and jamo too.
fn is_whole_graphemes(text: &str) -> bool {
    let follows = |before: &str| [before, text].concat().graphemes(true).next() == Some(before);
    let precedes = |after: &str| [text, after].concat().graphemes(true).next_back() == Some(after);
    follows("가") && ["가", "\n", "©"].into_iter().all(precedes)
}

struct CharMap {
    stages: Vec<Box<dyn Normalize>>,
    contexts: Vec<Context>,
    ascii: [u8; 128],
    keeps_ascii: bool,
    kinds: CharMemo,
    outputs: ShortMemo,
    level: Level,
}

impl CharMap {
    fn new(stages: Vec<Box<dyn Normalize>>, contexts: Vec<Context>, level: Level) -> Self {
        let (kinds, outputs) = (CharMemo::new(), ShortMemo::new(bytemuck::zeroed_slice_box(MAPPED_CHARS)));
        let mut map = Self { stages, contexts, ascii: [0; 128], keeps_ascii: false, kinds, outputs, level };
        map.ascii = std::array::from_fn(|byte| {
            match map.alone(char::from(byte as u8)).as_deref().map(str::as_bytes) {
                Some(&[output]) => output,
                _ => IRREGULAR,
            }
        });
        map.keeps_ascii = map.ascii.iter().copied().eq(0..128);
        map
    }

    /// What the stages make of `c`, provided that they do so whatever precedes it.
    fn alone(&self, c: char) -> Option<String> {
        let (mut text, mut chain) = (c.to_string(), Chain::default());
        let mut apply = |stage: &dyn Normalize, text: &str| {
            chain.run([stage].into_iter(), text, false).ok()?;
            chain.text(text).ok().filter(|output| output.len() <= 1024).map(str::to_owned)
        };
        for (stage, &context) in self.stages.iter().zip(&self.contexts) {
            if context != Context::None {
                // A deleted character lets its neighbours meet.
                let first = text.chars().next()?;
                let stands_apart = match context {
                    Context::Graphemes => {
                        is_whole_graphemes(&text)
                            && !apply(&**stage, first.encode_utf8(&mut [0; 4]))?.is_empty()
                    }
                    _ => [first].into_iter().nfd().take(1).chain([first].into_iter().nfkd().take(1)).all(
                        |(base, _)| {
                            canonical_combining_class(base) == 0
                                && (context == Context::Reorders
                                    || is_nfc_quick([base].into_iter()) == IsNormalized::Yes)
                        },
                    ),
                };
                stands_apart.then_some(())?;
            }
            text = apply(&**stage, &text)?;
        }
        Some(text)
    }

    #[inline(always)]
    fn kind(&self, code: u32) -> u8 {
        self.kinds.get(code, |c| match self.alone(c) {
            Some(output) if output.chars().eq([c]) => SAME,
            Some(output)
                if Short::new(output.as_bytes(), 0)
                    .is_some_and(|short| self.outputs.set(c as usize, short)) =>
            {
                MAPPED
            }
            _ => CONTEXTUAL,
        })
    }

    /// Another thread may have published the kind of a character just ahead of its output.
    #[inline(always)]
    fn output(&self, code: u32) -> Short {
        self.outputs.get(code as usize).unwrap_or_else(|| self.compute_output(code))
    }

    #[cold]
    fn compute_output(&self, code: u32) -> Short {
        let output = char::from_u32(code).and_then(|c| self.alone(c)).unwrap_or_default();
        Short::new(output.as_bytes(), 0).unwrap_or(Short::empty(0))
    }

    /// Runs the plain stages around the contextual character at `at`, and returns where it stopped.
    ///
    /// Both ends are cut between the first and second of three ordinary characters. A flag may still
    /// span such a cut, but neither half makes a grapheme short enough for Precompiled to take as a whole.
    #[inline(never)]
    fn around(&self, text: &str, at: usize, chain: &mut Chain, out: &mut Rewrite) -> Result<usize> {
        let mut start = at;
        for c in text[..at].chars().rev().take(2) {
            start -= c.len_utf8();
            out.retract(if self.kind(c.into()) == SAME { c.len_utf8() } else { self.output(c.into()).len() });
        }
        let (mut ordinary, mut second) = (0, 0);
        let cut = text[at..].char_indices().find_map(|(offset, c)| {
            ordinary = if self.kind(c.into()) == CONTEXTUAL { 0 } else { ordinary + 1 };
            second = if ordinary == 2 { at + offset } else { second };
            (ordinary == 3).then_some(second)
        });
        // Precompiled shifts every offset of a text that starts with a deletion.
        let shifts_all = start == 0 && out.is_tracked() && self.contexts.contains(&Context::Graphemes);
        let end = cut.filter(|_| !shifts_all).unwrap_or(text.len());

        let source = &text[start..end];
        chain.run(self.stages.iter().map(|stage| &**stage), source, out.is_tracked())?;
        let output = chain.text(source)?;
        out.reserve(output.len())?;
        if !out.is_tracked() {
            out.put(output, 0..0);
            return Ok(end);
        }
        let mut mappers: Vec<_> = chain.rewrites().iter().rev().map(Rewrite::mapper).collect();
        for (range, c) in char_ranges(output) {
            let from =
                mappers.iter_mut().fold(Span::new(range.start, range.end), |span, mapper| mapper(span));
            out.put_char(
                c,
                if from.start == Span::BEFORE { Rewrite::NOTHING } else { from.shifted(start).range() },
            );
        }
        Ok(end)
    }
}

impl Normalize for CharMap {
    fn apply(&self, text: &str, out: &mut Rewrite) -> Result<bool> {
        if self.keeps_ascii && (text.is_ascii() || self.level.run(LeavesAlone { map: self, text })) {
            return Ok(false);
        }
        out.reserve(text.len() + 64)?;
        self.level.run(Apply { map: self, text, out }).map(|()| true)
    }

    fn past_the_start(&self) -> Option<&dyn Normalize> {
        Some(self)
    }
}

/// Whether every character outside ASCII stays as it is, as most text does under NFC.
struct LeavesAlone<'a> {
    map: &'a CharMap,
    text: &'a str,
}

impl Kernel for LeavesAlone<'_> {
    type Output = bool;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> bool {
        let bytes = self.text.as_bytes();
        for at in (0..bytes.len()).step_by(64) {
            let (block, mut kinds) = (simd::load(bytes, at), SAME);
            for lead in simd::bits(simd.flagged(&block, 0x80) & simd.flagged(&block, 0x40)) {
                kinds |= self.map.kind(multibyte_at(bytes, at + lead).0);
            }
            if kinds != SAME {
                return false;
            }
        }
        true
    }
}

struct Apply<'a> {
    map: &'a CharMap,
    text: &'a str,
    out: &'a mut Rewrite,
}

impl Kernel for Apply<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Result<()> {
        let Self { map, text, out } = self;
        let bytes = text.as_bytes();
        let mut chain = Chain::default();
        let mut at = 0;
        'blocks: while at < bytes.len() {
            let block = simd::load(bytes, at);
            let translated = simd.translate(&map.ascii, &block);
            let high = simd.flagged(&block, 0x80);
            let continuations = high & !simd.flagged(&block, 0x40);
            let stops = simd.flagged(&translated, IRREGULAR) & !continuations & low_bits(bytes.len() - at);
            // The block's regular ASCII translated and all else as it was, with room to copy 64 bytes from anywhere.
            let mut ready = [0; 128];
            for ((slot, &old), &new) in ready.iter_mut().zip(&block).zip(&translated) {
                *slot = if new == IRREGULAR { old } else { new };
            }
            let copy = |from: usize, to: usize, out: &mut Rewrite| {
                if from < to {
                    out.note_copy(at + from);
                    out.append::<64>(ready[from..].first_chunk().expect("there is room"), to - from);
                }
            };
            let mut copied = 0;
            let mut end = (bytes.len() - at).min(64);
            for stop in simd::bits(stops) {
                let (code, len) = if high >> stop & 1 == 0 {
                    (block[stop].into(), 1)
                } else {
                    multibyte_at(bytes, at + stop)
                };
                if stop + len > 64 {
                    end = stop;
                    break;
                }
                match map.kind(code) {
                    SAME => continue,
                    MAPPED => copy(copied, stop, out),
                    _ => {
                        copy(copied, stop, out);
                        at = map.around(text, at + stop, &mut chain, out)?;
                        continue 'blocks;
                    }
                }
                let output = map.output(code);
                if output.len() > 0 {
                    out.note_point(at + stop..at + stop + len);
                    out.append(&output.block(), output.len());
                }
                copied = stop + len;
            }
            copy(copied, end, out);
            at += end;
        }
        Ok(())
    }
}
