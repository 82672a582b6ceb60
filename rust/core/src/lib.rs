//! The text engine of tokenmill. `docs/architecture.md` is the guide to it.
//!
//! Modules are listed from the top down, and each imports only those below it.

mod engine;

mod batch;
mod decode;

mod pieces;
mod pipeline;

mod splitter;

mod fast;

mod model;

mod stages;

mod text;

pub mod runtime;

mod error;
pub mod plan;

pub use batch::{
    Buffers, Cells, Column, Encoder, Input, Options, Output, Padding, Run, Sample, SpecialText, Strategy,
    Truncation, cut,
};
pub use decode::{Decoder, Detokenizer, Stopped, Stops, Stream};
pub use engine::Engine;
pub use error::{Error, Result};
pub use model::vocab::WithStr;
pub use model::{Model, Tables, list_merges, respell_scores};
pub use pieces::{CutterMemory, Cutting, PieceCutter};
pub use splitter::Splitter;
pub use stages::pattern::check_pattern;
pub use text::input::Text;
pub use text::span::{Bounds, Span};
