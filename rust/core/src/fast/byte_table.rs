//! Character vocabularies, such as those of proteins: the whole pipeline is a table from bytes to ids.

use crate::error::Result;
use crate::model::Model;
use crate::plan::{Behavior, Class};
use crate::sink::{Buffers, Sink};
use crate::split::{self, Cut, Start, Step};
use crate::workers::Interrupt;

const MISSING: u32 = u32::MAX;

/// Holds the bytes that give one known token each in any text that is made only of them.
pub(super) struct ByteTable([u32; 256]);

impl ByteTable {
    pub fn new(steps: &[Step], model: &Model) -> std::result::Result<(Self, String), &'static str> {
        let by_character =
            model.as_bpe().is_some_and(|bpe| bpe.merges.results().is_empty() && !bpe.has_affixes());
        // The first step that may isolate characters; all before it must treat each on its own.
        let decisive = steps.iter().position(|step| !is_characterwise(step) || isolates(step, b'A'));
        let mut table = [MISSING; 256];
        let (mut buffers, interrupt) = (Buffers::default(), Interrupt::never());
        for byte in 0..128 {
            let before_is_plain = |at: usize| steps[..at].iter().all(|step| matches!(step, Step::Cut(_)));
            let isolated = decisive.is_some_and(|at| before_is_plain(at) && isolates(&steps[at], byte))
                && !steps.iter().any(is_positional);
            let unmerged =
                by_character && steps.iter().all(is_characterwise) && !starts_whole_word(steps, model, byte);
            if isolated || unmerged {
                let mut sink = Sink::new(&mut buffers, &interrupt, false);
                sink.tracked = true;
                let text = char::from(byte).to_string();
                let done = split::walk(steps, &text, Start::INSIDE, &mut sink, &mut |word, sink| {
                    model.encode(word, sink)
                });
                if let (Ok(()), &[id], []) = (done, &sink.ids[..], &sink.unknowns[..]) {
                    table[usize::from(byte)] = id;
                }
            }
        }
        match table.iter().filter(|&&id| id != MISSING).count() {
            0 => Err("tokens can span several characters"),
            count => Ok((Self(table), format!("{count} bytes map straight to ids"))),
        }
    }

    /// Returns false, having done nothing, if `text` holds any other byte.
    #[inline]
    pub fn encode(&self, text: &str, sink: &mut Sink) -> Result<bool> {
        let before = sink.ids.len();
        let (wanted, rest) = text.as_bytes().split_at(text.len().min(sink.wanted()));
        sink.reserve(wanted.len())?;
        sink.ids.extend(wanted.iter().map(|&byte| self.0[usize::from(byte)]));
        let complete = !sink.ids[before..].contains(&MISSING)
            && rest.iter().all(|&byte| self.0[usize::from(byte)] != MISSING);
        if !complete {
            sink.ids.truncate(before);
        }
        Ok(complete)
    }
}

/// Whether the step keeps, changes or drops each character regardless of its neighbours.
fn is_characterwise(step: &Step) -> bool {
    match step {
        Step::Prefix { .. }
        | Step::Cut(Cut::Pattern { behavior: Behavior::Removed, .. } | Cut::Scripts(_)) => false,
        Step::SwapSpaces(_) | Step::Bytes | Step::Cut(_) => true,
    }
}

fn is_positional(step: &Step) -> bool {
    matches!(step, Step::Prefix { only_first: true, .. })
}

fn isolates(step: &Step, byte: u8) -> bool {
    match step {
        Step::Cut(Cut::FixedLength(length)) => *length == 1,
        Step::Cut(Cut::Class { class, behavior: Behavior::Isolated }) => Class::contains(*class, byte.into()),
        Step::Cut(
            Cut::Pattern { pattern, behavior: Behavior::Isolated, .. }
            | Cut::Pattern { pattern, behavior: Behavior::Removed, invert: true },
        ) => pattern.isolates(byte),
        _ => false,
    }
}

/// With `ignore_merges`, a longer token is found without any merge.
fn starts_whole_word(steps: &[Step], model: &Model, byte: u8) -> bool {
    let rewrites = || steps.iter().any(|step| !matches!(step, Step::Cut(_)));
    model.as_bpe().is_some_and(|bpe| bpe.options.ignore_merges)
        && (rewrites() || model.vocab.iter().any(|(token, _)| token.len() > 1 && token.as_bytes()[0] == byte))
}
