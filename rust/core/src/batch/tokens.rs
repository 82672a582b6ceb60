//! What encoding hands to the rest of a batch call.

use bytemuck::{Pod, Zeroable};

use crate::stages::sink::{Place, Unknown};

/// The tokens of many texts. A list that was not asked for is empty, and the others are parallel.
#[derive(Default)]
pub(crate) struct Tokens {
    pub ids: Vec<u32>,
    /// In characters of the token's text.
    pub places: Vec<Place>,
    pub margins: Vec<Margins>,
    pub strings: Vec<String>,
    /// With the index of their text.
    pub unknowns: Vec<(usize, Unknown)>,
}

/// How every text of a call is encoded.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mode {
    pub places: bool,
    /// Of the places, only the spans are wanted, and they can be told from the lengths of tokens.
    pub by_lengths: bool,
    pub margins: bool,
    pub strings: bool,
    pub list_unknowns: bool,
    pub refuse_unknown: bool,
    /// Only count the tokens.
    pub discard: bool,
    pub match_specials: bool,
    /// A chat template wrote the texts, but for their literal ranges.
    pub is_rendered: bool,
    pub has_dummy_spaces: bool,
    /// The model gives no special id either.
    pub guarded: bool,
    pub seed: u64,
}

impl Mode {
    /// Whether the stages keep track of places as they go.
    pub fn tracks(self) -> bool {
        self.places && !self.by_lengths
    }
}

/// How many blank characters a token starts and ends with, for trimming its offsets.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Margins {
    pub leading: u32,
    pub trailing: u32,
}

impl Margins {
    pub fn of(token: &str) -> Self {
        let is_blank = |c: &char| *c == 'Ġ' || c.is_whitespace();
        Self {
            leading: token.chars().take_while(is_blank).count() as u32,
            trailing: token.chars().rev().take_while(is_blank).count() as u32,
        }
    }
}
