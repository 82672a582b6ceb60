//! Decoding by table, for chains in which a token's bytes do not depend on its neighbours.

use std::borrow::Cow;

use arrayvec::ArrayVec;

use super::lexicon::Lexicon;
use super::step::{DecodeStep, Position, append_byte_level, fallback_byte, fallback_tokens, run};
use crate::error::Result;
use crate::runtime::memo::{Short, ShortMemo, ShortSlot};
use crate::runtime::pages::Pages;
use crate::runtime::{interrupt, memory, prefetch};

const SPECIAL: u8 = Short::FLAGS[0];
const BYTE: u8 = Short::FLAGS[1];
/// Too long for the table, or no token at all.
const UNLISTED: u8 = Short::FLAGS[2];
/// So few ids that their entries stay in the CPU's nearest cache between checking and copying.
const CHUNK: usize = 256;
const INSIDE: Position = Position { first: false, last: false };

type Entries = ShortMemo<Pages<ShortSlot>>;

pub(super) enum Spelling<'a> {
    Bytes(&'a [u8]),
    /// The byte of a byte-fallback token.
    Fallback(u8),
}

pub(super) struct Table {
    /// What each token gives when it is neither first nor last.
    entries: Entries,
    /// The steps before this one work on tokens, and those after it on the whole text.
    fuse_at: usize,
    fallback_at: Option<usize>,
}

impl Table {
    pub fn new(steps: &[DecodeStep], ids: usize) -> std::result::Result<Self, &'static str> {
        let fuse_at = steps
            .iter()
            .position(|step| matches!(step, DecodeStep::Fuse | DecodeStep::ByteLevel))
            .unwrap_or(steps.len());
        let mut joining =
            steps[..fuse_at].iter().enumerate().filter(|(_, step)| !matches!(step, DecodeStep::Edit(_)));
        let fallback_at = match (joining.next(), joining.next()) {
            (None, _) => None,
            (Some((at, DecodeStep::ByteFallback)), None)
                if !matches!(steps.get(fuse_at), Some(DecodeStep::ByteLevel)) =>
            {
                Some(at)
            }
            _ => return Err("a token's text depends on its neighbours"),
        };
        let slots = Pages::zeroed(ids + 1024).map_err(|_| "there is no memory for it")?;
        Ok(Self { entries: ShortMemo::new(slots), fuse_at, fallback_at })
    }

    pub fn decode<'a>(
        &self,
        steps: &[DecodeStep],
        lexicon: &Lexicon,
        ids: &[u32],
        skip_special: bool,
        out: &'a mut Vec<u8>,
    ) -> Result<Cow<'a, str>> {
        out.clear();
        out.try_reserve(ids.len() * 4 + 16)?;
        let mut writer = TableWriter {
            table: self,
            steps,
            lexicon,
            skip_special,
            out,
            run: Vec::new(),
            run_is_first: false,
        };
        let is_kept = |&id: &u32| lexicon.token(id, skip_special).is_some();
        if let Some((first, last)) = ids.iter().position(is_kept).zip(ids.iter().rposition(is_kept)) {
            writer.write(ids[first], Position { first: true, last: first == last })?;
            if first < last {
                writer.write_inside(&ids[first + 1..last])?;
                writer.write(ids[last], Position { first: false, last: true })?;
            }
            writer.end_run(true)?;
        }
        let text = match simdutf8::basic::from_utf8(out) {
            Ok(text) => text.into(),
            Err(_) => memory::ensure(6 * out.len()).map(|()| String::from_utf8_lossy(out))?,
        };
        match steps.get(self.fuse_at + 1..).unwrap_or_default() {
            [] => Ok(text),
            rest => {
                memory::ensure(text.len()).and_then(|()| run(rest, vec![text.into_owned()])).map(Cow::from)
            }
        }
    }

    /// The entry of an ordinary token, if it has been made.
    #[inline(always)]
    pub fn ordinary(&self, id: u32) -> Option<Short> {
        self.entries.get(id as usize).filter(|entry| !entry.has(SPECIAL | BYTE | UNLISTED))
    }

    pub fn prepare(&self, steps: &[DecodeStep], lexicon: &Lexicon, ids: &[u32]) -> Result<()> {
        ids.chunks(CHUNK).try_for_each(|chunk| self.fill_lacking(steps, lexicon, chunk))
    }

    /// Calls `take` with what `id` gives inside a text, or with `None` if it is skipped.
    pub fn with_spelling(
        &self,
        steps: &[DecodeStep],
        lexicon: &Lexicon,
        id: u32,
        skip_special: bool,
        take: impl FnOnce(Option<Spelling>) -> Result<()>,
    ) -> Result<()> {
        let mut bytes = Vec::new();
        if self.entries.lacks(id as usize) {
            self.entries.set(id as usize, self.entry(steps, lexicon, id, &mut bytes)?);
            bytes.clear();
        }
        let block;
        take(match self.entries.get(id as usize).filter(|entry| !entry.has(UNLISTED)) {
            Some(entry) if skip_special && entry.has(SPECIAL) => None,
            Some(entry) if entry.has(BYTE) => Some(Spelling::Fallback(entry.block()[0])),
            Some(entry) => {
                block = entry.block();
                Some(Spelling::Bytes(&block[..entry.len()]))
            }
            None => match lexicon.token(id, skip_special) {
                Some(token) => {
                    let byte = self.spell(steps, token, INSIDE, &mut bytes)?;
                    Some(byte.map_or(Spelling::Bytes(&bytes), Spelling::Fallback))
                }
                None => None,
            },
        })
    }

    /// Reads the table, and then the new tokens, in tight loops, where the waits for memory overlap.
    fn fill_lacking(&self, steps: &[DecodeStep], lexicon: &Lexicon, ids: &[u32]) -> Result<()> {
        let entries = &self.entries;
        ids.iter().for_each(|&id| entries.prefetch(id as usize));
        let new: ArrayVec<u32, CHUNK> =
            ids.iter().copied().filter(|&id| entries.lacks(id as usize)).collect();
        let tokens = new.iter().filter_map(|&id| lexicon.model.vocab.token(id));
        tokens.for_each(|token| prefetch(token.as_ptr()));
        let mut bytes = Vec::new();
        for &id in new.iter().filter(|&&id| entries.lacks(id as usize)) {
            entries.set(id as usize, self.entry(steps, lexicon, id, &mut bytes)?);
        }
        Ok(())
    }

    /// `bytes` is working memory.
    fn entry(&self, steps: &[DecodeStep], lexicon: &Lexicon, id: u32, bytes: &mut Vec<u8>) -> Result<Short> {
        let Some(token) = lexicon.token(id, false) else { return Ok(Short::empty(UNLISTED)) };
        let special = if lexicon.is_special(token) { SPECIAL } else { 0 };
        bytes.clear();
        let entry = match self.spell(steps, token, INSIDE, bytes)? {
            Some(byte) => Short::new(&[byte], special | BYTE),
            None => Short::new(bytes, special),
        };
        Ok(entry.unwrap_or(Short::empty(UNLISTED)))
    }

    /// Appends the token's bytes, unless it is a byte-fallback token, whose byte it returns.
    fn spell(
        &self,
        steps: &[DecodeStep],
        token: &str,
        position: Position,
        bytes: &mut Vec<u8>,
    ) -> Result<Option<u8>> {
        let Table { fuse_at, fallback_at, .. } = *self;
        let token = edit(&steps[..fallback_at.unwrap_or(fuse_at)], token.into(), position)?;
        if let Some(byte) = fallback_at.and_then(|_| fallback_byte(&token)) {
            return Ok(Some(byte));
        }
        let token = edit(self.after_fallback(steps), token, position)?;
        match steps.get(fuse_at) {
            Some(DecodeStep::ByteLevel) => append_byte_level(&token, bytes),
            _ => bytes.extend_from_slice(token.as_bytes()),
        }
        Ok(None)
    }

    fn after_fallback<'a>(&self, steps: &'a [DecodeStep]) -> &'a [DecodeStep] {
        self.fallback_at.map_or(&[], |at| &steps[at + 1..self.fuse_at])
    }
}

struct TableWriter<'a> {
    table: &'a Table,
    steps: &'a [DecodeStep],
    lexicon: &'a Lexicon,
    skip_special: bool,
    out: &'a mut Vec<u8>,
    /// Byte-fallback tokens that have not been written yet.
    run: Vec<u8>,
    run_is_first: bool,
}

impl TableWriter<'_> {
    fn write_inside(&mut self, ids: &[u32]) -> Result<()> {
        ids.chunks(CHUNK).try_for_each(|chunk| {
            interrupt::tick(chunk.len())?;
            self.out.try_reserve(16 * chunk.len())?;
            self.run.try_reserve(chunk.len())?;
            self.table.fill_lacking(self.steps, self.lexicon, chunk)?;
            self.write_listed(chunk)
        })
    }

    fn write_listed(&mut self, mut ids: &[u32]) -> Result<()> {
        let skipped = if self.skip_special { SPECIAL } else { 0 };
        loop {
            if self.run.is_empty() {
                ids = copy_until(BYTE | UNLISTED | skipped, &self.table.entries, ids, self.out);
            }
            let Some(&id) = ids.split_off_first() else { return Ok(()) };
            match self.table.entries.get(id as usize).filter(|entry| !entry.has(UNLISTED)) {
                None => self.write(id, INSIDE)?,
                Some(entry) if entry.has(skipped) => {}
                Some(entry) if entry.has(BYTE) => self.run.push(entry.block()[0]),
                Some(entry) => {
                    self.end_run(false)?;
                    self.out.extend_from_slice(&entry.block()[..entry.len()]);
                }
            }
        }
    }

    fn write(&mut self, id: u32, position: Position) -> Result<()> {
        let Some(token) = self.lexicon.token(id, self.skip_special) else { return Ok(()) };
        let mut bytes = Vec::new();
        if let Some(byte) = self.table.spell(self.steps, token, position, &mut bytes)? {
            self.run_is_first |= position.first;
            self.run.push(byte);
        } else {
            self.end_run(false)?;
            self.out.try_reserve(bytes.len() + 16 * CHUNK)?;
            self.out.extend_from_slice(&bytes);
        }
        Ok(())
    }

    fn end_run(&mut self, is_last: bool) -> Result<()> {
        self.out.try_reserve(3 * self.run.len() + 16 * CHUNK)?;
        if self.table.after_fallback(self.steps).is_empty() && str::from_utf8(&self.run).is_ok() {
            self.out.append(&mut self.run);
        } else if !self.run.is_empty() {
            memory::ensure(64 * self.run.len())?;
            let tokens = fallback_tokens(std::mem::take(&mut self.run));
            for (at, token) in tokens.iter().enumerate() {
                let position =
                    Position { first: self.run_is_first && at == 0, last: is_last && at + 1 == tokens.len() };
                let token = edit(self.table.after_fallback(self.steps), token.into(), position)?;
                self.out.extend_from_slice(token.as_bytes());
            }
        }
        self.run_is_first = false;
        Ok(())
    }
}

/// Appends entries up to the first that is missing or has one of `flags`, and returns the ids from there.
#[inline(never)]
fn copy_until<'a>(flags: u8, entries: &Entries, ids: &'a [u32], out: &mut Vec<u8>) -> &'a [u32] {
    // As a local, its length stays in a register.
    let mut text = std::mem::take(out);
    let mut rest = ids;
    while let [id, after @ ..] = rest
        && let Some(entry) = entries.get(*id as usize)
        && !entry.has(flags)
    {
        let end = text.len() + entry.len();
        text.extend_from_slice(&entry.block());
        text.truncate(end);
        rest = after;
    }
    *out = text;
    rest
}

fn edit<'a>(steps: &[DecodeStep], token: Cow<'a, str>, position: Position) -> Result<Cow<'a, str>> {
    steps.iter().try_fold(token, |token, step| match (step, token) {
        (DecodeStep::Edit(edit), Cow::Borrowed(token)) => edit.apply(token, position),
        (DecodeStep::Edit(edit), Cow::Owned(token)) => Ok(edit.apply(&token, position)?.into_owned().into()),
        (_, token) => Ok(token),
    })
}
