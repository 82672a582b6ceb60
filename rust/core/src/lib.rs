//! The text engine of tokenmill. `docs/architecture.md` is the guide to it.
//!
//! Modules are listed from the top down, and each imports only those below it.

mod engine;

mod batch;
mod decode;
mod pipeline;

mod fast;

mod added;
mod model;
mod normalize;
mod split;

mod align;
mod error;
pub mod fork;
mod memo;
mod pages;
mod pattern;
pub mod plan;
mod pool;
mod simd;
mod sink;
mod span;
mod text;
mod trie;
mod unicode;
mod vocab;
mod workers;

pub use batch::{
    Buffers, Cells, Column, Encoder, Input, Options, Output, Padding, Run, Sample, SpecialText, Strategy,
    Truncation,
};
pub use decode::Stream;
pub use engine::Engine;
pub use error::{Error, Result};
pub use model::respell_scores;
pub use pattern::check_pattern;
pub use span::Span;
pub use text::Text;
pub use workers::Interrupt;
