//! What a call asks for.

use std::ops::Range;

use serde::Deserialize;

use crate::error::Result;
use crate::runtime::memory;
use crate::text::input::Text;
use crate::text::span::Span;

/// What an empty text costs, counted in units of text.
pub(super) const TEXT_OVERHEAD: usize = 32;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub add_special_tokens: bool,
    pub special_text: SpecialText,
    /// Text that the model does not know is an error.
    pub refuse_unknown: bool,
    /// Outside the literal ranges, a space after a token is SentencePiece's dummy space.
    pub has_dummy_spaces: bool,
    pub truncation: Option<Truncation>,
    pub padding: Option<Padding>,
    /// Rows of unequal length are an error, and the arrays have a row for each.
    pub rectangular: bool,
    pub columns: Vec<Column>,
    /// Cells of 64 bits and not 32.
    pub wide: bool,
    /// Also give each token's text.
    pub tokens: bool,
    /// Also tell how each row is made up.
    pub windows: bool,
}

/// What becomes of text that spells a special token.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpecialText {
    #[default]
    Matched,
    /// It goes to the model, which may still find the token in its vocabulary, as in the reference.
    Unmatched,
    /// No special id comes of it.
    Literal,
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Truncation {
    pub max_length: usize,
    pub strategy: Strategy,
    pub left: bool,
    pub stride: usize,
    /// What is cut off becomes further rows.
    pub overflow: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    LongestFirst,
    OnlyFirst,
    OnlySecond,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Padding {
    /// `None` for the longest row.
    pub length: Option<usize>,
    pub multiple_of: usize,
    pub left: bool,
    /// `None` if there is no pad token, which is an error only if a row needs it.
    pub id: Option<u32>,
    pub type_id: u32,
    pub token: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Column {
    InputIds,
    TokenTypeIds,
    AttentionMask,
    SpecialTokensMask,
    OffsetMapping,
    WordIds,
    SequenceIds,
}

impl Column {
    /// Cells for each token.
    pub fn depth(self) -> usize {
        if self == Self::OffsetMapping { 2 } else { 1 }
    }
}

/// The texts of a call, and how they form rows.
#[derive(Default)]
pub struct Input<'a> {
    pub texts: Vec<Text<'a>>,
    /// In the order of their texts.
    pub samples: Vec<Sample>,
    /// Each text is one word of its sequence.
    pub pre_split: bool,
    /// Empty, or for each text the ranges of characters, in order, in which special tokens do not match.
    pub literal: Vec<Vec<Span>>,
}

/// Ranges of [`Input::texts`].
#[derive(Debug, Clone)]
pub struct Sample {
    pub first: Range<usize>,
    pub second: Option<Range<usize>>,
}

impl<'a> Input<'a> {
    /// One row for each text.
    pub fn singles(texts: Vec<Text<'a>>) -> Result<Self> {
        let samples = memory::collect((0..texts.len()).map(|at| Sample { first: at..at + 1, second: None }))?;
        Ok(Self { texts, samples, ..Self::default() })
    }

    pub(crate) fn units(&self) -> usize {
        self.texts.iter().map(|text| text.units()).sum()
    }

    /// The amount of work, in units of text.
    pub fn cost(&self) -> usize {
        self.units() + self.texts.len() * TEXT_OVERHEAD
    }
}
