//! Patterns from a tokenizer file, which are in Oniguruma's dialect.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use memchr::memmem;
use onig::{MatchParam, Region, SearchOptions};

use crate::error::{Error, Result};
use crate::plan::Pattern;
use crate::runtime::interrupt;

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
    // The callout runs at each position that a search tries, and is the only way to stop one.
    let regex = onig::Regex::new(&["(?{.})(?:", source, ")"].concat()).unwrap_or(regex);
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
        let (mut region, stop) = (Region::new(), Cell::new(None));
        let (mut from, mut last_end) = (0, None);
        while from <= text.len() && !text.is_empty() {
            let options = SearchOptions::SEARCH_OPTION_NONE;
            let hit = self.regex.search_with_param(
                text,
                from,
                text.len(),
                options,
                Some(&mut region),
                limits(text, &stop),
            );
            stop.take().map_or(Ok(()), Err)?;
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

/// Oniguruma limits backtracking at each start position. This also limits the sum over all positions, and
/// ends the search on an interrupt, which it leaves in `stop`.
#[allow(unsafe_code)]
fn limits(text: &str, stop: &Cell<Option<Error>>) -> MatchParam {
    let param = MatchParam::default();
    let retries = (400_000_000 + 16 * text.len() as u64).min(u32::MAX.into());
    // SAFETY: the pointer is that of the live `param`, and the calls only set its fields. `stop` outlives the
    // one search that `param` is made for.
    unsafe {
        onig_sys::onig_set_retry_limit_in_search_of_match_param(param.as_raw(), retries as _);
        onig_sys::onig_set_progress_callout_of_match_param(param.as_raw(), Some(at_position));
        onig_sys::onig_set_callout_user_data_of_match_param(
            param.as_raw(),
            std::ptr::from_ref(stop).cast_mut().cast(),
        );
    }
    param
}

/// # Safety
/// `stop` must be what [`limits`] has set.
#[allow(unsafe_code)]
unsafe extern "C" fn at_position(_: *mut onig_sys::OnigCalloutArgs, stop: *mut c_void) -> c_int {
    // One position can take a tenth of a second, so there is no counting up to a check.
    let Err(error) = interrupt::check() else { return 0 };
    // SAFETY: the caller's promise.
    unsafe { &*stop.cast::<Cell<Option<Error>>>() }.set(Some(error));
    onig_sys::ONIG_ABORT
}
