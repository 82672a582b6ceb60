//! A stream by table. Past the start of a text, most decoders only join the bytes of its tokens.

use super::chain::{BAD, breaks_tokens, incomplete_end, is_incomplete};
use crate::decode::detokenizer::Detokenizer;
use crate::decode::step::{DecodeStep, Edit};
use crate::decode::table::Spelling;
use crate::error::Result;
use crate::runtime::interrupt;
use crate::text::input;

#[derive(Clone, Default)]
pub(super) struct Steady {
    /// The bytes of an incomplete character.
    bytes: Vec<u8>,
    /// They are from byte-fallback tokens, of which one bad byte spoils the rest of the run.
    in_run: bool,
    spoiled: bool,
}

impl Steady {
    /// No token may read differently as the last, and joined text may only be stripped at its start.
    pub fn suits(detokenizer: &Detokenizer) -> bool {
        let steps = &detokenizer.decoder.steps;
        let rest = match &steps[steps.iter().position(breaks_tokens).unwrap_or(steps.len())..] {
            [DecodeStep::ByteFallback, DecodeStep::Fuse, rest @ ..]
            | [DecodeStep::ByteLevel | DecodeStep::Fuse, rest @ ..] => rest,
            [] | [DecodeStep::ByteFallback] => &[],
            _ => return false,
        };
        let is_passed =
            |step| matches!(step, &DecodeStep::Fuse | &DecodeStep::Edit(Edit::Strip { stop: 0, .. }));
        detokenizer.table.is_some() && rest.iter().all(is_passed)
    }

    /// The usual step, of ASCII after a whole character. False if it has done nothing.
    ///
    /// All lengths here are fixed, since the CPU cannot guess where a loop over a token ends.
    #[inline(always)]
    pub fn take_ascii(&self, detokenizer: &Detokenizer, id: u32, out: &mut String) -> bool {
        let Some(entry) = detokenizer.table.as_ref().and_then(|table| table.ordinary(id)) else {
            return false;
        };
        let block = (u128::from_le_bytes(entry.block()) << 8 >> 8).to_le_bytes();
        let has_room = out.capacity() - out.len() >= block.len();
        let is_ready = self.bytes.is_empty() & !self.in_run & has_room & (entry.len() > 0);
        let Some(text) = input::ascii(&block).filter(|_| is_ready) else { return false };
        let end = out.len() + entry.len();
        out.push_str(text);
        out.truncate(end);
        true
    }

    /// Returns whether a character is incomplete.
    pub fn take(&mut self, detokenizer: &Detokenizer, id: u32, skip: bool, out: &mut String) -> Result<bool> {
        let Detokenizer { decoder, lexicon, table } = detokenizer;
        if let Some(table) = table {
            table.with_spelling(&decoder.steps, lexicon, id, skip, |spelling| match spelling {
                Some(Spelling::Bytes(bytes)) => self.join(bytes, out),
                Some(Spelling::Fallback(byte)) => self.fall_back(byte, out),
                None if decoder.runs_apart && lexicon.is_special_id(id) => self.end(out),
                None => Ok(()),
            })?;
        }
        Ok(!self.bytes.is_empty())
    }

    pub fn end(&mut self, out: &mut String) -> Result<()> {
        out.try_reserve(16)?;
        let marks = if self.in_run { self.bytes.len() } else { self.bytes.len().min(1) };
        out.extend(std::iter::repeat_n(BAD, marks));
        self.bytes.clear();
        (self.in_run, self.spoiled) = (false, false);
        Ok(())
    }

    fn join(&mut self, bytes: &[u8], out: &mut String) -> Result<()> {
        if self.in_run {
            self.end(out)?;
        }
        interrupt::tick(bytes.len())?;
        out.try_reserve(3 * bytes.len() + 16)?;
        if self.bytes.is_empty()
            && let Ok(text) = str::from_utf8(bytes)
        {
            out.push_str(text);
            return Ok(());
        }
        self.bytes.extend_from_slice(bytes);
        let complete = self.bytes.len() - incomplete_end(&self.bytes);
        out.push_str(&String::from_utf8_lossy(&self.bytes[..complete]));
        self.bytes.drain(..complete);
        Ok(())
    }

    fn fall_back(&mut self, byte: u8, out: &mut String) -> Result<()> {
        out.try_reserve(16)?;
        self.bytes.push(byte);
        self.in_run = true;
        if let (Ok(text), false) = (str::from_utf8(&self.bytes), self.spoiled) {
            out.push_str(text);
            self.bytes.clear();
        } else if self.spoiled || !is_incomplete(&self.bytes) {
            self.spoiled = true;
            out.extend(self.bytes.drain(..).map(|_| BAD));
        }
        interrupt::tick(1)
    }
}
