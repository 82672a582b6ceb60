//! Decoding as ids arrive. Text is passed on once nothing that follows can change it.

mod chain;
mod steady;
mod stops;

use self::chain::Chain;
use self::steady::Steady;
pub use self::stops::{Stopped, Stops};
use super::detokenizer::Detokenizer;
use super::sentence_piece::Progress;
use crate::error::Result;
use crate::runtime::{interrupt, memory};

/// How ids become text.
#[derive(Clone)]
enum Source {
    Chain(Chain),
    /// Takes over from a chain once the start of the text is behind it.
    Steady(Steady),
    Pieces(Progress),
    /// For a decoder that cannot stream: all ids so far, and how much of their text has been taken.
    Backlog(Vec<u32>, usize),
}

/// Must always be used with the same detokenizer.
#[derive(Clone)]
pub struct Stream {
    source: Source,
    skip_special: bool,
    /// A whole U+FFFD at the end is held back, as by the reference, which takes it for part of a character.
    pub holds_replacement: bool,
    stops: Stops,
    /// The end of the settled text. It has been given up to `given`, and may be given up to `ready`.
    text: String,
    given: usize,
    ready: usize,
}

impl Stream {
    /// The prompt gives context. None of its text comes out, or counts towards a stop.
    pub fn new(detokenizer: &Detokenizer, prompt: &[u32], skip_special: bool, stops: Stops) -> Result<Self> {
        let source = match &detokenizer.decoder.pieces {
            Some(pieces) => pieces.can_stream().then(|| Source::Pieces(Progress::default())),
            None => Chain::new(&detokenizer.decoder.steps).map(Source::Chain),
        };
        let source = source.unwrap_or(Source::Backlog(Vec::new(), 0));
        let mut stream = Self {
            source,
            skip_special,
            holds_replacement: false,
            stops,
            text: String::new(),
            given: 0,
            ready: 0,
        };
        for &id in prompt {
            stream.take(detokenizer, id)?;
            stream.text.clear();
        }
        match &mut stream.source {
            Source::Chain(chain) => chain.close_prompt(&detokenizer.decoder.steps)?,
            Source::Backlog(ids, taken) => {
                *taken = detokenizer.decode(ids, skip_special, &mut Vec::new())?.len()
            }
            Source::Steady(_) | Source::Pieces(_) => {}
        }
        Ok(stream)
    }

    /// The text that these ids release, which may be none.
    #[inline]
    pub fn step(&mut self, detokenizer: &Detokenizer, ids: &[u32]) -> Result<&str> {
        if self.given == self.text.len() {
            self.text.clear();
            (self.given, self.ready) = (0, 0);
        } else if 2 * self.given >= self.text.len() {
            // Only once most of it is given, so that what is held back is seldom moved.
            self.text.drain(..self.given);
            self.ready -= std::mem::take(&mut self.given);
        }
        for &id in ids {
            if self.stopped().is_some() {
                break;
            }
            if self.stops.has_id(id) {
                self.stop_at(detokenizer, id)?;
                break;
            }
            let before = self.text.len();
            let is_whole = matches!(&self.source, Source::Steady(it) if it.take_ascii(detokenizer, id, &mut self.text))
                || self.take(detokenizer, id)?;
            let end = self.stops.read(&self.text, before);
            if is_whole || self.stopped().is_some() {
                self.ready = self.ready.max(end);
            }
        }
        Ok(self.give())
    }

    /// All that is still held back, up to a stop. An incomplete character becomes U+FFFD.
    pub fn flush(&mut self, detokenizer: &Detokenizer) -> Result<&str> {
        if self.stopped().is_none() {
            self.release(detokenizer, self.text.len())?;
        }
        Ok(self.give())
    }

    /// The stop that ended the text.
    #[inline]
    pub fn stopped(&self) -> Option<Stopped<'_>> {
        self.stops.found()
    }

    #[cold]
    fn stop_at(&mut self, detokenizer: &Detokenizer, id: u32) -> Result<()> {
        let unread = self.text.len();
        if self.stops.included {
            self.take(detokenizer, id)?;
        }
        self.release(detokenizer, unread).map(|()| self.stops.end_at(id))
    }

    /// Makes all the text ready, up to a stop string. The stops have read it as far as `unread`.
    fn release(&mut self, detokenizer: &Detokenizer, unread: usize) -> Result<()> {
        self.end(detokenizer)?;
        let end = self.stops.read(&self.text, unread);
        self.ready = self.ready.max(if self.stopped().is_some() { end } else { self.text.len() });
        Ok(())
    }

    #[inline]
    fn give(&mut self) -> &str {
        &self.text[std::mem::replace(&mut self.given, self.ready)..self.ready]
    }

    /// Adds what `id` settles to the text. False while the last character is incomplete.
    #[inline(never)]
    fn take(&mut self, detokenizer: &Detokenizer, id: u32) -> Result<bool> {
        let Self { source, skip_special, holds_replacement, text, .. } = self;
        let is_inside_character = match source {
            Source::Steady(steady) => steady.take(detokenizer, id, *skip_special, text)?,
            Source::Chain(chain) => {
                let before = text.len();
                let is_inside_character = chain.take(detokenizer, id, *skip_special, text)?;
                if text.len() > before && chain.is_between_tokens() && Steady::suits(detokenizer) {
                    *source = Source::Steady(Steady::default());
                }
                is_inside_character
            }
            Source::Pieces(progress) => {
                let piece = detokenizer.lexicon.token_or_gap(id, *skip_special);
                if let Some((pieces, piece)) = detokenizer.decoder.pieces.as_ref().zip(piece) {
                    pieces.take(progress, piece, text)?;
                }
                return Ok(true);
            }
            Source::Backlog(ids, _) => {
                return memory::push(ids, id).and_then(|()| interrupt::tick(1)).map(|()| false);
            }
        };
        Ok(!(is_inside_character || *holds_replacement && text.ends_with(char::REPLACEMENT_CHARACTER)))
    }

    fn end(&mut self, detokenizer: &Detokenizer) -> Result<()> {
        let Self { source, skip_special, text, .. } = self;
        match source {
            Source::Steady(steady) => steady.end(text),
            Source::Chain(chain) => chain.end(&detokenizer.decoder.steps, text),
            Source::Pieces(progress) => {
                detokenizer.decoder.pieces.iter().try_for_each(|pieces| pieces.take(progress, None, text))
            }
            Source::Backlog(ids, taken) => {
                let mut bytes = Vec::new();
                let whole = detokenizer.decode(ids, *skip_special, &mut bytes)?;
                let new = whole.get(std::mem::replace(taken, whole.len())..).unwrap_or_default();
                Ok(text.try_reserve(new.len()).map(|()| text.push_str(new))?)
            }
        }
    }
}
