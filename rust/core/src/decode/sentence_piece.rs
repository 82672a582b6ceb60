//! SentencePiece's decoder. It reads one piece at a time, and so serves streams too.

use std::borrow::Cow;

use super::step::fallback_byte;
use crate::error::Result;
use crate::plan::{self, Normalizer, Strips};
use crate::runtime::{interrupt, memory};
use crate::stages::normalize::{self, Chain, Normalize};
use crate::stages::pattern;

pub(super) struct PieceDecoder {
    plan: plan::PieceDecoder,
    denormalizer: Option<Box<dyn Normalize>>,
}

#[derive(Clone, Default)]
pub(super) struct Progress {
    /// Byte pieces that are not yet a character.
    bytes: Vec<u8>,
    has_begun: bool,
}

impl PieceDecoder {
    pub fn new(plan: &plan::PieceDecoder) -> Result<Self> {
        let compile = |it| normalize::compile(&Normalizer::SentencePiece(it), &pattern::compile);
        Ok(Self { plan: plan.clone(), denormalizer: plan.denormalizer.clone().map(compile).transpose()? })
    }

    /// A `piece` of `None` is a control piece, or the end.
    pub fn take(&self, progress: &mut Progress, piece: Option<&str>, out: &mut String) -> Result<()> {
        let room = piece.map_or(0, str::len) + self.plan.unk_surface.len() + 16;
        interrupt::tick(1).and_then(|()| Ok(out.try_reserve(room)?))?;
        if let Some(byte) = piece.filter(|_| self.plan.byte_fallback).and_then(fallback_byte) {
            progress.bytes.push(byte);
            progress.has_begun = true;
            progress.write_bytes(false, out);
            return Ok(());
        }
        progress.write_bytes(true, out);
        let Some(piece) = piece else { return Ok(()) };
        let before = out.len();
        if piece == self.plan.unk_token {
            out.push_str(&self.plan.unk_surface);
        } else {
            let strips = !progress.has_begun && self.plan.strips != Strips::None;
            let piece = piece.strip_prefix('▁').filter(|_| strips).unwrap_or(piece);
            out.extend(piece.chars().map(|c| if c == '▁' { ' ' } else { c }));
        }
        progress.has_begun |= out.len() > before || self.plan.strips == Strips::First;
        Ok(())
    }

    /// What a piece adds in the middle of a text.
    pub fn bytes_of(&self, piece: &str) -> Result<Vec<u8>> {
        if let Some(byte) = fallback_byte(piece).filter(|_| self.plan.byte_fallback) {
            return Ok(vec![byte]);
        }
        let (mut progress, mut text) = (Progress { has_begun: true, ..Progress::default() }, String::new());
        self.take(&mut progress, Some(piece), &mut text).map(|()| text.into_bytes())
    }

    /// Whether text is final as soon as [`Self::take`] gives it.
    pub fn can_stream(&self) -> bool {
        self.denormalizer.is_none()
    }

    pub fn decode<'a>(&self, pieces: impl Iterator<Item = Option<&'a str>>) -> Result<Cow<'static, str>> {
        let (mut progress, mut text) = (Progress::default(), String::new());
        pieces.chain([None]).try_for_each(|piece| self.take(&mut progress, piece, &mut text))?;
        self.denormalize(text).map(Cow::from)
    }

    pub fn denormalize(&self, text: String) -> Result<String> {
        let Some(denormalizer) = &self.denormalizer else { return Ok(text) };
        let mut chain = Chain::default();
        chain.run([&**denormalizer].into_iter(), &text, false)?;
        memory::string(chain.text(&text)?)
    }
}

impl Progress {
    /// Each byte that starts no character becomes one U+FFFD.
    #[inline]
    fn write_bytes(&mut self, run_ends: bool, out: &mut String) {
        while !self.bytes.is_empty() {
            match str::from_utf8(&self.bytes) {
                Ok(text) => {
                    out.push_str(text);
                    self.bytes.clear();
                }
                Err(error) if error.error_len().is_none() && !run_ends => return,
                Err(_) => {
                    out.push(char::REPLACEMENT_CHARACTER);
                    self.bytes.remove(0);
                }
            }
        }
    }
}
