//! Text as callers hold it, ranges of it, and the way back from a rewritten text.

pub(crate) mod align;
pub(crate) mod input;
pub(crate) mod span;
pub(crate) mod unicode;
