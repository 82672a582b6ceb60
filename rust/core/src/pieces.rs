//! A splitter at full speed with no model, for counting words.
//!
//! A text is only cut into pieces. The steps that remain depend on the piece alone, so the caller can run them
//! once for each distinct one.

use std::ops::Range;
use std::sync::Arc;

use crate::error::Result;
use crate::fast::Report;
use crate::fast::scan::{ScanMemory, Scanner};
use crate::fast::words::scannable;
use crate::plan::Accelerator;
use crate::runtime::interrupt;
use crate::splitter::{Found, Literal, Splitter};
use crate::stages::normalize::Chain;
use crate::stages::sink::Sink;
use crate::stages::split::{Start, Walker};
use crate::text::input::Text;
use crate::text::span::Bounds;

pub struct PieceCutter {
    splitter: Arc<Splitter>,
    /// The steps that `scanner` stands in for. Those after them are the tail.
    scanned: Range<usize>,
    scanner: Option<Scanner>,
}

/// What a thread reuses from text to text.
#[derive(Default)]
pub struct CutterMemory {
    utf8: Vec<u8>,
    chain: Chain,
    walker: Walker,
    scan: ScanMemory,
    sink: Sink,
}

pub enum Cutting<'a> {
    /// An added token, with any white space that it took. No step applies to it.
    Token(&'a str),
    Pieces(&'a str, Bounds<'a>),
}

impl PieceCutter {
    pub fn new(splitter: Arc<Splitter>) -> Self {
        let (report, all) = (Report::new(&splitter.tuning), splitter.steps.len());
        let (scanned, scanner) =
            match scannable(&splitter.plan.steps).filter(|_| report.allows(Accelerator::Scanner)) {
                Some((scanned, rules)) => (scanned, Some(Scanner::new(rules, report.level()))),
                None => (all..all, None),
            };
        Self { splitter, scanned, scanner }
    }

    pub fn is_for(&self, splitter: &Arc<Splitter>) -> bool {
        Arc::ptr_eq(&self.splitter, splitter)
    }

    /// Whether each piece is a word as it stands.
    pub fn has_no_tail(&self) -> bool {
        self.scanned.end == self.splitter.steps.len()
    }

    pub fn cut(
        &self,
        text: Text,
        memory: &mut CutterMemory,
        mut visit: impl FnMut(Cutting) -> Result<()>,
    ) -> Result<()> {
        let CutterMemory { utf8, chain, walker, scan, sink } = memory;
        text.check_size()?;
        let (text, head) = (text.utf8(0..text.units(), utf8)?, &self.splitter.steps[..self.scanned.start]);
        self.splitter.segment(text, false, Literal::Nowhere, sink, chain, |found, sink| match found {
            Found::Token(token) => {
                (sink.word, _) = (0, sink.ids.pop());
                visit(Cutting::Token(token))
            }
            Found::Text(text, start) => walker.walk(head, text, start, sink, &mut |text, _| {
                let whole = [0, text.len() as u32];
                let pieces =
                    self.scanner.as_ref().map_or(Ok(Bounds::between(&whole)), |it| it.cut(text, scan))?;
                visit(Cutting::Pieces(text, pieces))?;
                interrupt::tick(text.len())
            }),
        })
    }

    /// Runs the tail on a piece, and visits its words.
    pub fn words_of(
        &self,
        piece: &str,
        memory: &mut CutterMemory,
        mut visit: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let tail = &self.splitter.steps[self.scanned.end..];
        memory.walker.walk(tail, piece, Start::INSIDE, &mut memory.sink, &mut |word, _| visit(word))?;
        interrupt::tick(piece.len())
    }
}
