//! Patterns from a tokenizer file, which are in Oniguruma's dialect.

use memchr::memmem;
use onig::{MatchParam, Region, SearchOptions};

use crate::error::{Error, Result};
use crate::plan::Pattern;

pub(crate) trait Matcher: Send + Sync {
    /// Reports the start and end of each match, left to right. An empty match may not touch the one before.
    fn find_all(&self, text: &str, found: &mut dyn FnMut(usize, usize)) -> Result<()>;

    /// Whether, in any text made only of such ASCII bytes, each of them is a piece of its own.
    fn isolates(&self, _byte: u8) -> bool {
        false
    }
}

/// Chooses the engine for a pattern. Accelerators supply their own.
pub(crate) type Compile<'a> = &'a dyn Fn(&Pattern) -> Result<Box<dyn Matcher>>;

pub(crate) fn compile(pattern: &Pattern) -> Result<Box<dyn Matcher>> {
    let source = match pattern {
        Pattern::Literal(text) if !text.is_empty() => {
            return Ok(Box::new(memmem::Finder::new(text).into_owned()));
        }
        Pattern::Literal(source) | Pattern::Regex(source) => source,
    };
    let regex = onig::Regex::new(source).map_err(|error| {
        Error::Config(format!("the pattern {source:?} is invalid: {}", error.description()))
    })?;
    Ok(Box::new(Backtracking { regex, source: source.clone() }))
}

pub fn check_pattern(source: String) -> Result<()> {
    compile(&Pattern::Regex(source)).map(drop)
}

impl Matcher for memmem::Finder<'static> {
    fn find_all(&self, text: &str, found: &mut dyn FnMut(usize, usize)) -> Result<()> {
        self.find_iter(text.as_bytes()).for_each(|start| found(start, start + self.needle().len()));
        Ok(())
    }
}

struct Backtracking {
    regex: onig::Regex,
    source: String,
}

impl Matcher for Backtracking {
    fn find_all(&self, text: &str, found: &mut dyn FnMut(usize, usize)) -> Result<()> {
        let mut region = Region::new();
        let (mut from, mut last_end) = (0, None);
        while from <= text.len() && !text.is_empty() {
            let options = SearchOptions::SEARCH_OPTION_NONE;
            let hit = self.regex.search_with_param(
                text,
                from,
                text.len(),
                options,
                Some(&mut region),
                limits(text),
            );
            let hit = hit.map_err(|error| self.fault(error.description()))?;
            let Some((start, end)) = hit.and_then(|_| region.pos(0)) else { break };
            // `\K` in a look-around, and raw byte escapes, can produce such matches.
            if start < last_end.unwrap_or(0) || text.get(start..end).is_none() {
                return Err(self.fault("a match overlaps another or splits a character"));
            }
            if start == end && last_end == Some(end) {
                from += text[from..].chars().next().map_or(1, char::len_utf8);
            } else {
                found(start, end);
                (from, last_end) = (end, Some(end));
            }
        }
        Ok(())
    }
}

impl Backtracking {
    fn fault(&self, cause: &str) -> Error {
        Error::Encode(format!(
            "the pattern {:?} backtracks too much or fails on this text: {cause}",
            self.source
        ))
    }
}

/// Oniguruma limits backtracking at each start position. This also limits the sum over all positions.
#[allow(unsafe_code)]
fn limits(text: &str) -> MatchParam {
    let param = MatchParam::default();
    let retries = (400_000_000 + 16 * text.len() as u64).min(u32::MAX.into());
    // SAFETY: the pointer is that of the live `param`, and the call only sets one of its fields.
    unsafe { onig_sys::onig_set_retry_limit_in_search_of_match_param(param.as_raw(), retries as _) };
    param
}
