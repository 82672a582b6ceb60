//! Faster engines for the patterns on which they agree with Oniguruma.

mod dialect;
mod linear;
mod lookahead;

use crate::error::Result;
use crate::plan::{self, Normalizer, Pattern, Step};
use crate::stages::pattern::{self, Matcher};

/// Compiles a pattern for the fastest engine that gives Oniguruma's matches.
pub(crate) fn compile(pattern: &Pattern) -> Result<Box<dyn Matcher>> {
    let plain = pattern::compile(pattern)?;
    let Pattern::Regex(source) = pattern else { return Ok(plain) };
    Ok(match lookahead::Lookahead::recognize(source) {
        Some(lookahead) => Box::new(lookahead),
        None => linear::Linear::new(source).map_or(plain, |linear| Box::new(linear)),
    })
}

/// The verdict on this accelerator.
pub(crate) fn describe(plan: &plan::Splitter) -> std::result::Result<((), String), &'static str> {
    let replaced = plan
        .normalizers
        .iter()
        .filter_map(|step| if let Normalizer::Replace { pattern, .. } = step { Some(pattern) } else { None });
    let split = plan
        .steps
        .iter()
        .filter_map(|step| if let Step::Split { pattern, .. } = step { Some(pattern) } else { None });
    let sources: Vec<_> = replaced
        .chain(split)
        .filter_map(|pattern| if let Pattern::Regex(source) = pattern { Some(source) } else { None })
        .collect();
    let is_linear = |source: &str| {
        lookahead::Lookahead::recognize(source).is_some() || linear::Linear::new(source).is_some()
    };
    match sources.iter().filter(|source| is_linear(source)).count() {
        0 if sources.is_empty() => Err("there is no regex"),
        0 => Err("the patterns need Oniguruma"),
        count => Ok(((), format!("{count} of {} patterns run without backtracking", sources.len()))),
    }
}
