//! Character vocabularies, such as those of proteins: the whole pipeline is a table from bytes to ids.

use crate::error::Result;
use crate::model::hidden::Reserved;
use crate::model::{Model, ModelMemory};
use crate::plan::{Behavior, Class};
use crate::runtime::interrupt;
use crate::runtime::simd::{self, Kernel, Level, Simd, low_bits};
use crate::stages::sink::Sink;
use crate::stages::split::{Cut, SplitStep, Start, Walker};

const MISSING: u32 = u32::MAX;
const SMALL_MISSING: u8 = 0x80;

/// Holds the bytes that give one known token each in any text that is made only of them.
pub(crate) struct ByteTable {
    ids: [u32; 256],
    /// The same for a vector look-up, if all ids are below its mark for a missing one.
    small_ids: Option<[u8; 128]>,
    level: Level,
}

impl ByteTable {
    pub fn new(
        steps: &[SplitStep],
        model: &Model,
        reserved: Option<&Reserved>,
        level: Level,
    ) -> std::result::Result<(Self, String), &'static str> {
        let by_character =
            model.as_bpe().is_some_and(|bpe| bpe.merges.results().is_empty() && !bpe.has_affixes());
        // The first step that may isolate characters; all before it must treat each on its own.
        let decisive = steps.iter().position(|step| !is_characterwise(step) || isolates(step, b'A'));
        let mut table = [MISSING; 256];
        let (mut walker, mut memory) = (Walker::default(), ModelMemory::default());
        for byte in 0..128 {
            let before_is_plain =
                |at: usize| steps[..at].iter().all(|step| matches!(step, SplitStep::Cut(_)));
            let isolated = decisive.is_some_and(|at| before_is_plain(at) && isolates(&steps[at], byte))
                && !steps.iter().any(is_positional);
            let unmerged =
                by_character && steps.iter().all(is_characterwise) && !starts_whole_word(steps, model, byte);
            if isolated || unmerged {
                let (text, mut sink) = (char::from(byte).to_string(), Sink::tracked());
                let done = walker.walk(steps, &text, Start::INSIDE, &mut sink, &mut |word, sink| {
                    model.encode(word, None, sink, &mut memory)
                });
                if let (Ok(()), &[id], []) = (done, &sink.ids[..], &sink.unknowns[..])
                    && reserved.is_none_or(|reserved| !reserved.contains(id))
                {
                    table[usize::from(byte)] = id;
                }
            }
        }
        let are_small = table.iter().all(|&id| id == MISSING || id < SMALL_MISSING.into());
        let small_ids =
            are_small.then(|| std::array::from_fn(|byte| table[byte].min(SMALL_MISSING.into()) as u8));
        match table.iter().filter(|&&id| id != MISSING).count() {
            0 => Err("tokens can span several characters"),
            count => {
                Ok((Self { ids: table, small_ids, level }, format!("{count} bytes map straight to ids")))
            }
        }
    }

    /// False if the table is no more than a sideline, as for punctuation that is split off.
    pub fn has_letters(&self) -> bool {
        self.ids[usize::from(b'A')] != MISSING || self.ids[usize::from(b'a')] != MISSING
    }

    /// Returns false, having done nothing, if `text` holds any other byte.
    #[inline]
    pub fn encode(&self, text: &str, wanted: usize, sink: &mut Sink) -> Result<bool> {
        let id_of = |byte: &u8| self.ids[usize::from(*byte)];
        let (text, before) = (text.as_bytes(), sink.ids.len());
        if text.iter().take(4).any(|byte| id_of(byte) == MISSING) {
            return Ok(false);
        }
        let wanted = text.len().min(wanted);
        sink.reserve(wanted + 64)?;
        let complete = if let Some(table) = &self.small_ids {
            self.level.run(Translate { table, text, wanted, ids: &mut sink.ids })
        } else {
            sink.ids.extend(text[..wanted].iter().map(id_of));
            !sink.ids[before..].contains(&MISSING)
                && !text[wanted..].iter().map(id_of).any(|id| id == MISSING)
        };
        sink.ids.truncate(before + if complete { wanted } else { 0 });
        interrupt::tick(text.len()).map(|()| complete)
    }
}

/// Appends at least `wanted` ids, and tells whether all of the text is in the table.
struct Translate<'a> {
    table: &'a [u8; 128],
    text: &'a [u8],
    wanted: usize,
    ids: &'a mut Vec<u32>,
}

impl Kernel for Translate<'_> {
    type Output = bool;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> bool {
        let mut missing = 0;
        for at in (0..self.text.len()).step_by(64) {
            let block = simd.translate(self.table, &simd::load(self.text, at));
            missing |= simd.flagged(&block, SMALL_MISSING) & low_bits(self.text.len() - at);
            if at < self.wanted {
                let mut ids = [0; 64];
                for (id, &small) in ids.iter_mut().zip(&block) {
                    *id = small.into();
                }
                self.ids.extend_from_slice(&ids);
            }
        }
        missing == 0
    }
}

/// Whether the step keeps, changes or drops each character regardless of its neighbours.
fn is_characterwise(step: &SplitStep) -> bool {
    match step {
        SplitStep::Prefix { .. }
        | SplitStep::Cut(Cut::Pattern { behavior: Behavior::Removed, .. } | Cut::Scripts(_)) => false,
        SplitStep::SwapSpaces(_) | SplitStep::Bytes | SplitStep::Cut(_) => true,
    }
}

fn is_positional(step: &SplitStep) -> bool {
    matches!(step, SplitStep::Prefix { only_first: true, .. })
}

fn isolates(step: &SplitStep, byte: u8) -> bool {
    match step {
        SplitStep::Cut(Cut::FixedLength(length)) => *length == 1,
        SplitStep::Cut(Cut::Class { class, behavior: Behavior::Isolated }) => {
            Class::contains(*class, byte.into())
        }
        SplitStep::Cut(
            Cut::Pattern { pattern, behavior: Behavior::Isolated, .. }
            | Cut::Pattern { pattern, behavior: Behavior::Removed, invert: true },
        ) => pattern.isolates(byte),
        _ => false,
    }
}

/// With `ignore_merges`, a longer token is found without any merge.
fn starts_whole_word(steps: &[SplitStep], model: &Model, byte: u8) -> bool {
    let rewrites = || steps.iter().any(|step| !matches!(step, SplitStep::Cut(_)));
    model.as_bpe().is_some_and(|bpe| bpe.options.ignore_merges)
        && (rewrites() || model.vocab.iter().any(|(token, _)| token.len() > 1 && token.as_bytes()[0] == byte))
}
