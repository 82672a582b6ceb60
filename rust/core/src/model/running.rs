//! What both kinds of Unigram offer to those who search a text a stretch at a time.

use std::ops::Add;

use super::ModelMemory;
use crate::error::Result;
use crate::text::span::Span;

/// One token of a best path, or one unknown character.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub id: u32,
    pub span: Span,
    /// At most by how much it beat the next best way to its end.
    pub lead: f32,
}

pub(crate) trait Running {
    type Sum: Copy + Default + Add<Output = Self::Sum> + Into<f64>;
    /// Below this magnitude, a sum is only ever added to.
    const LARGEST_SUM: f64;
    /// The most that an addition is off, for each unit of its result.
    const HALF_EPSILON: f64;

    fn largest_score(&self) -> f64;
    fn unk_id(&self) -> u32;
    /// Set if unknown characters are spelled in bytes.
    fn byte_ids(&self) -> Option<&[Option<u32>; 256]>;
    fn step_score(&self, id: u32) -> Self::Sum;

    /// Carries `sum` through `word`, which is next among the memory's matches, and appends its path.
    fn search(
        &self,
        sum: Self::Sum,
        word: &str,
        memory: &mut ModelMemory,
        path: &mut Vec<Step>,
    ) -> Result<Self::Sum>;

    fn limits(&self) -> (f64, f64) {
        (Self::LARGEST_SUM, self.largest_score())
    }
}
