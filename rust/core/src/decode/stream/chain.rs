//! The plain stream. Each step of the decoder keeps a little state and passes on what is settled.

use crate::decode::detokenizer::Detokenizer;
use crate::decode::step::{DecodeStep, Edit, Position, append_byte_level, fallback_byte};
use crate::error::Result;
use crate::plan::Pattern;
use crate::runtime::interrupt;

/// How much of a fused text an edit looks back at.
const CONTEXT_BYTES: usize = 128;
pub(super) const BAD: char = char::REPLACEMENT_CHARACTER;

/// Text on its way through the steps.
struct Chunk {
    text: String,
    /// It starts a token, and does not continue the last.
    fresh: bool,
}

#[derive(Clone, Default)]
struct State {
    tokens_begun: usize,
    /// An edit's input for the current token, or the last token that CTC saw.
    seen: String,
    /// What the edit has passed on for `seen`.
    passed: String,
    /// The bytes of an incomplete character.
    bytes: Vec<u8>,
    in_run: bool,
    spoiled: bool,
}

#[derive(Clone)]
pub(super) struct Chain {
    /// One for each step.
    states: Vec<State>,
    /// The end of the prompt's text, which an edit still holds back and which must not come out.
    echo: String,
}

impl Chain {
    /// None for steps that cannot stream.
    pub fn new(steps: &[DecodeStep]) -> Option<Self> {
        can_stream(steps).then(|| Self { states: vec![State::default(); steps.len()], echo: String::new() })
    }

    /// What was taken so far is a prompt. A character that it only begins is no part of its text.
    pub fn close_prompt(&mut self, steps: &[DecodeStep]) -> Result<()> {
        let mut ended = self.clone();
        ended.states.iter_mut().for_each(|state| state.bytes.clear());
        ended.end(steps, &mut self.echo)
    }

    /// Returns whether a character is incomplete.
    pub fn take(&mut self, detokenizer: &Detokenizer, id: u32, skip: bool, out: &mut String) -> Result<bool> {
        let Detokenizer { decoder, lexicon, .. } = detokenizer;
        match lexicon.token(id, skip) {
            Some(token) => {
                interrupt::tick(token.len())?;
                self.pass(&decoder.steps, vec![Chunk { text: token.to_owned(), fresh: true }], false, out)?;
            }
            None if decoder.runs_apart && lexicon.is_special_id(id) => self.end(&decoder.steps, out)?,
            None => {}
        }
        Ok(self.states.iter().any(|state| !state.bytes.is_empty()))
    }

    pub fn end(&mut self, steps: &[DecodeStep], out: &mut String) -> Result<()> {
        self.pass(steps, Vec::new(), true, out)
    }

    /// No character and no run of byte-fallback tokens is open.
    pub fn is_between_tokens(&self) -> bool {
        self.states.iter().all(|state| state.bytes.is_empty() && !state.in_run && !state.spoiled)
    }

    fn pass(
        &mut self,
        steps: &[DecodeStep],
        mut pieces: Vec<Chunk>,
        ends: bool,
        text: &mut String,
    ) -> Result<()> {
        let mut in_pieces = false;
        for (step, state) in steps.iter().zip(&mut self.states) {
            let mut out = Vec::new();
            pieces.into_iter().try_for_each(|piece| state.take(step, piece, in_pieces, &mut out))?;
            if ends {
                state.end(step, &mut out)?;
            }
            pieces = out;
            in_pieces |= breaks_tokens(step);
        }
        text.try_reserve(pieces.iter().map(|piece| piece.text.len()).sum())?;
        for piece in pieces {
            let echoed = common_len(&piece.text, &self.echo);
            // Where the two part, what followed has rewritten the prompt's end.
            self.echo.drain(..if echoed < piece.text.len() { self.echo.len() } else { echoed });
            text.push_str(&piece.text[echoed..]);
        }
        Ok(())
    }
}

/// Whether a token may leave the step in several pieces.
pub(super) fn breaks_tokens(step: &DecodeStep) -> bool {
    matches!(
        step,
        DecodeStep::ByteLevel
            | DecodeStep::ByteFallback
            | DecodeStep::Fuse
            | DecodeStep::Edit(Edit::Suffix(_))
    )
}

/// Some steps need whole tokens, and so cannot follow one that breaks them.
fn can_stream(steps: &[DecodeStep]) -> bool {
    let after_break = steps.iter().position(breaks_tokens).map_or(&[][..], |at| &steps[at + 1..]);
    !after_break.iter().any(|step| match step {
        DecodeStep::Edit(Edit::Replace { pattern, .. }) => {
            !matches!(pattern, Pattern::Literal(text) if !text.is_empty())
        }
        step => matches!(
            step,
            DecodeStep::ByteLevel
                | DecodeStep::ByteFallback
                | DecodeStep::Ctc(_)
                | DecodeStep::Edit(Edit::WordPiece { .. })
        ),
    })
}

impl State {
    fn take(&mut self, step: &DecodeStep, piece: Chunk, in_pieces: bool, out: &mut Vec<Chunk>) -> Result<()> {
        match step {
            DecodeStep::Edit(edit) => return self.edit(edit, piece, in_pieces, out),
            DecodeStep::Fuse => self.fuse(piece.text, out),
            DecodeStep::ByteLevel => {
                append_byte_level(&piece.text, &mut self.bytes);
                let complete: Vec<_> =
                    self.bytes.drain(..self.bytes.len() - incomplete_end(&self.bytes)).collect();
                self.fuse(String::from_utf8_lossy(&complete).into_owned(), out);
            }
            DecodeStep::ByteFallback => match fallback_byte(&piece.text) {
                Some(byte) => self.fallback(byte, out),
                None => {
                    self.end(step, out)?;
                    out.push(piece);
                }
            },
            DecodeStep::Ctc(ctc) if self.tokens_begun == 0 || self.seen != piece.text => {
                out.extend(
                    Some(ctc.clean(&piece.text))
                        .filter(|text| !text.is_empty())
                        .map(|text| Chunk { text, fresh: true }),
                );
                (self.tokens_begun, self.seen) = (1, piece.text);
            }
            DecodeStep::Ctc(_) => {}
        }
        Ok(())
    }

    fn end(&mut self, step: &DecodeStep, out: &mut Vec<Chunk>) -> Result<()> {
        match step {
            DecodeStep::Edit(edit) if self.tokens_begun > 0 => {
                self.pass_on(edit, self.seen.len(), true, false, out)?
            }
            DecodeStep::ByteLevel => {
                let bytes = std::mem::take(&mut self.bytes);
                self.fuse(String::from_utf8_lossy(&bytes).into_owned(), out);
            }
            DecodeStep::ByteFallback => {
                out.extend(self.bytes.drain(..).map(|_| Chunk { text: BAD.into(), fresh: true }));
                (self.in_run, self.spoiled) = (false, false);
            }
            _ => {}
        }
        Ok(())
    }

    fn fuse(&mut self, text: String, out: &mut Vec<Chunk>) {
        out.push(Chunk { text, fresh: std::mem::replace(&mut self.tokens_begun, 1) == 0 });
    }

    fn fallback(&mut self, byte: u8, out: &mut Vec<Chunk>) {
        self.bytes.push(byte);
        if let (Ok(text), false) = (str::from_utf8(&self.bytes), self.spoiled) {
            out.push(Chunk { text: text.into(), fresh: !std::mem::replace(&mut self.in_run, true) });
            self.bytes.clear();
        } else if self.spoiled || !is_incomplete(&self.bytes) {
            self.spoiled = true;
            out.extend(self.bytes.drain(..).map(|_| Chunk { text: BAD.into(), fresh: true }));
        }
    }

    /// Edits the current token as if it were the last, and passes on what that adds to the time before.
    fn edit(&mut self, edit: &Edit, piece: Chunk, in_pieces: bool, out: &mut Vec<Chunk>) -> Result<()> {
        if piece.fresh {
            if self.tokens_begun > 0 {
                self.pass_on(edit, self.seen.len(), false, false, out)?;
            }
            *self = Self { tokens_begun: self.tokens_begun + 1, ..Self::default() };
        }
        self.seen.push_str(&piece.text);
        let mut settled = if in_pieces { settled_len(edit, &self.seen) } else { self.seen.len() };
        if let Edit::Suffix(suffix) = edit {
            // A suffix inside a token becomes a space only if another token follows.
            settled = self.seen[..settled]
                .find(suffix)
                .filter(|_| self.seen.len() <= CONTEXT_BYTES)
                .unwrap_or(settled);
        }
        self.pass_on(edit, settled, true, piece.fresh, out)?;
        if settled > 2 * CONTEXT_BYTES {
            // Cutting into a match would shift all later ones.
            let dropped =
                settled_len(edit, &self.seen[..self.seen.floor_char_boundary(settled - CONTEXT_BYTES)]);
            self.seen.drain(..dropped);
            self.passed = edit.apply(&self.seen[..settled - dropped], self.position(true))?.into_owned();
        }
        Ok(())
    }

    fn pass_on(
        &mut self,
        edit: &Edit,
        len: usize,
        last: bool,
        fresh: bool,
        out: &mut Vec<Chunk>,
    ) -> Result<()> {
        let edited = edit.apply(&self.seen[..len], self.position(last))?;
        let same = common_len(&edited, &self.passed);
        if fresh || same < edited.len() {
            out.push(Chunk { text: edited[same..].into(), fresh });
            self.passed = edited.into_owned();
        }
        Ok(())
    }

    fn position(&self, last: bool) -> Position {
        Position { first: self.tokens_begun == 1, last }
    }
}

/// The length in bytes of the characters that both start with.
fn common_len(one: &str, other: &str) -> usize {
    one.chars().zip(other.chars()).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
}

/// The length of `text` without an end that more text could turn into something else.
fn settled_len(edit: &Edit, text: &str) -> usize {
    let (Edit::Suffix(needle) | Edit::Replace { pattern: Pattern::Literal(needle), .. }) = edit else {
        return text.len();
    };
    let rest = text.split(needle.as_str()).last().unwrap_or(text);
    let beginnings = needle.char_indices().map(|(at, _)| &needle[..at]);
    text.len() - beginnings.filter(|beginning| rest.ends_with(beginning)).map(str::len).max().unwrap_or(0)
}

/// How many of the last bytes begin a character that more bytes could complete.
pub(super) fn incomplete_end(bytes: &[u8]) -> usize {
    let last_bad = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    if is_incomplete(last_bad) { last_bad.len() } else { 0 }
}

pub(super) fn is_incomplete(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_err_and(|error| error.error_len().is_none())
}
