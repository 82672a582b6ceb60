//! Counts words with the engine's own splitter, on many threads.

use std::sync::{Arc, Mutex};

use tokenmill_core::runtime::workers::{self, lock};
use tokenmill_core::runtime::{interrupt, memory};
use tokenmill_core::{CutterMemory, Cutting, PieceCutter, Result, Splitter, Text};

use crate::tally::Tally;

/// The text that a thread takes at a time.
const TASK_UNITS: usize = 1 << 16;
/// So that the waits for memory overlap.
const WORDS_TOGETHER: usize = 32;

/// One thread's counts.
struct Share {
    /// These have yet to go through the tail of the steps.
    pieces: Tally,
    tokens: Tally,
    memory: CutterMemory,
}

pub struct Counter {
    words: Tally,
    cutter: Option<PieceCutter>,
    shares: Mutex<Vec<Share>>,
}

impl Counter {
    pub fn new() -> Result<Self> {
        Ok(Self { words: Tally::new()?, cutter: None, shares: Mutex::default() })
    }

    /// Errors count rows from `first_row`. An added token is a word only if `count_added`.
    pub fn add_texts(
        &mut self,
        splitter: &Arc<Splitter>,
        texts: &[Text],
        threads: usize,
        first_row: usize,
        count_added: bool,
    ) -> Result<()> {
        if !self.cutter.as_ref().is_some_and(|cutter| cutter.is_for(splitter)) {
            self.words()?;
            self.cutter = None;
        }
        let (cutter, shares) =
            (&*self.cutter.get_or_insert_with(|| PieceCutter::new(splitter.clone())), &self.shares);
        let mut units = 0;
        let tasks = texts.split_inclusive(move |text| {
            units = units % TASK_UNITS + text.units() + 32;
            units >= TASK_UNITS
        });
        let tasks = tasks.scan(first_row, |row, task| {
            *row += task.len();
            Some((*row - task.len(), task))
        });
        workers::for_each(threads, tasks, |(first_row, task)| {
            let spare = lock(shares).pop();
            let mut share = match spare {
                Some(share) => share,
                None => {
                    Share { pieces: Tally::new()?, tokens: Tally::new()?, memory: CutterMemory::default() }
                }
            };
            for (&text, row) in task.iter().zip(first_row..) {
                let count = |cutting: Cutting| match cutting {
                    Cutting::Token(token) => share.tokens.add(token, count_added.into()),
                    Cutting::Pieces(text, pieces) => share.pieces.add_pieces(text, pieces),
                };
                cutter.cut(text, &mut share.memory, count).map_err(|error| error.in_row(row))?;
            }
            lock(shares).push(share);
            interrupt::tick(task.len())
        })
    }

    /// All that has been counted.
    pub fn words(&mut self) -> Result<&mut Tally> {
        if lock(&self.shares).is_empty() {
            return Ok(&mut self.words);
        }
        let mut pieces = Tally::new()?;
        for share in lock(&self.shares).drain(..) {
            pieces.absorb(share.pieces)?;
            self.words.absorb(share.tokens)?;
        }
        match self.cutter.as_ref().filter(|cutter| !cutter.has_no_tail()) {
            None => self.words.absorb(pieces)?,
            Some(cutter) => {
                let mut memory = CutterMemory::default();
                self.words.make_room(pieces.len())?;
                let (mut text, mut ends) = (String::new(), Vec::new());
                for (piece, count) in pieces.iter() {
                    cutter.words_of(piece, &mut memory, |word| {
                        text.try_reserve(word.len())?;
                        text.push_str(word);
                        memory::push(&mut ends, (text.len(), count))
                    })?;
                    if ends.len() >= WORDS_TOGETHER {
                        self.words.add_all(&text, &ends)?;
                        text.clear();
                        ends.clear();
                    }
                }
                self.words.add_all(&text, &ends)?;
            }
        }
        Ok(&mut self.words)
    }

    /// Leaves nothing counted.
    pub fn take_words(&mut self) -> Result<Tally> {
        Ok(std::mem::replace(self.words()?, Tally::new()?))
    }
}
