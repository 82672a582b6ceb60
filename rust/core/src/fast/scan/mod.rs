//! Cuts text into pieces with bit masks instead of a regex.
//!
//! Every byte first gets the class of its character. Then 64 classes at a time become one mask for
//! each class, and shifts and boolean operations give the places where pieces start.

mod chars;
mod classes;
mod deepseek;
mod masks;
mod neighbors;
mod piece;
mod style;

pub(crate) use neighbors::{Joins, Runs};
pub(crate) use style::Style;

use crate::error::Result;
use crate::runtime::simd::{Kernel, Level, Simd};
use crate::text::span::{Bounds, Pieces};
use classes::Classes;

pub(crate) enum Rules {
    Pattern(Style),
    Runs(Runs),
    Joins(Joins),
}

pub(crate) struct Scanner {
    rules: Rules,
    classes: Classes,
    level: Level,
}

#[derive(Default)]
pub(crate) struct ScanMemory {
    classes: Vec<u8>,
    pub pieces: Pieces,
    /// About how many characters of the last text were not ASCII.
    pub beyond_ascii: usize,
}

impl Scanner {
    pub fn new(rules: Rules, level: Level) -> Self {
        let classes = match &rules {
            Rules::Pattern(style) => style.classes(),
            Rules::Runs(runs) => runs.classes(),
            Rules::Joins(joins) => joins.classes(),
        };
        Self { rules, classes, level }
    }

    /// Whether each piece starts where the one before it ends.
    pub fn keeps_all(&self) -> bool {
        !matches!(self.rules, Rules::Runs(_))
    }

    #[inline]
    pub fn cut<'a>(&self, text: &str, memory: &'a mut ScanMemory) -> Result<Bounds<'a>> {
        self.cut_start(text, text.len(), memory)
    }

    /// Cuts the first `len` bytes. Any that follow spare it a copy of the last block.
    #[inline]
    pub fn cut_start<'a>(&self, whole: &str, len: usize, memory: &'a mut ScanMemory) -> Result<Bounds<'a>> {
        let text = &whole[..len];
        // Room for a whole block to be read at the very end.
        let padded = text.len() + 128;
        if memory.classes.len() < padded {
            memory.classes.try_reserve(padded - memory.classes.len())?;
            memory.classes.resize(padded, 0);
        }
        memory.pieces.reset(text)?;
        self.level.run(Scan { scanner: self, whole: whole.as_bytes(), len, memory });
        Ok(self.pieces(memory))
    }

    /// Those of the last text.
    #[inline]
    pub fn pieces<'a>(&self, memory: &'a ScanMemory) -> Bounds<'a> {
        if self.keeps_all() {
            Bounds::between(memory.pieces.starts.as_slice())
        } else {
            memory.pieces.bounds()
        }
    }
}

struct Scan<'a> {
    scanner: &'a Scanner,
    whole: &'a [u8],
    len: usize,
    memory: &'a mut ScanMemory,
}

impl Kernel for Scan<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { scanner, whole, len, memory: ScanMemory { classes, pieces, beyond_ascii } } = self;
        *beyond_ascii = scanner.classes.classify(simd, whole, len, classes);
        let text = &whole[..len];
        match &scanner.rules {
            Rules::Pattern(style) => masks::cut(simd, style, text, classes, &mut pieces.starts),
            Rules::Runs(_) => neighbors::cut_runs(simd, text.len(), classes, pieces),
            Rules::Joins(joins) => joins.cut(simd, text.len(), classes, &mut pieces.starts),
        }
    }
}
