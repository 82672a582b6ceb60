//! A lazy DFA for patterns that mean the same in Oniguruma's dialect and in the `regex` crate's.

use once_cell::race::OnceBox;
use regex_automata::hybrid::regex::{Cache, Regex};
use regex_automata::hybrid::{LazyStateID, dfa};
use regex_automata::util::start;
use regex_automata::{Anchored, Input};

use super::dialect;
use crate::error::{Error, Result};
use crate::runtime::interrupt;
use crate::runtime::pool::Pool;
use crate::stages::pattern::Matcher;

/// The endings with the one look-ahead that is common, and what stands in for each. The last character of the
/// second was only looked at.
const ENDINGS: [(&str, &[&str]); 3] = [
    (r"|\s+(?!\S)|\s+", &[r"\s+\z", r"\s+\s", r"\s"]),
    (r"|\s+(?!\S)", &[r"\s+\z", r"\s+\s"]),
    (r"| +(?!\S)", &[r" +\z", r" +\s"]),
];
const CONTRACTIONS: (&str, &str) =
    (r"(?i:'s|'t|'re|'ve|'m|'ll|'d)", r"(?:'[sSſ]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])");

pub(crate) struct Linear {
    /// The pattern, and then what stands in for its ending.
    sources: Vec<String>,
    /// Built on first use, since a scanner may stand in for it.
    regex: OnceBox<Option<Regex>>,
    caches: Pool<Box<Cache>>,
}

impl Linear {
    pub fn new(source: &str) -> Option<Self> {
        let source = source.replace(CONTRACTIONS.0, CONTRACTIONS.1);
        let split =
            ENDINGS.iter().find_map(|&(ending, instead)| Some((source.strip_suffix(ending)?, instead)));
        let (rest, instead) = split.unwrap_or((&source, &[]));
        let sources: Vec<_> = [rest].iter().chain(instead).map(|&source| source.to_owned()).collect();
        dialect::is_common(&sources[0]).then(|| Self {
            sources,
            regex: OnceBox::new(),
            caches: Pool::per_thread(),
        })
    }

    fn regex(&self) -> Result<&Regex> {
        let config = dfa::Config::new().skip_cache_capacity_check(true);
        let regex =
            self.regex.get_or_init(|| Box::new(Regex::builder().dfa(config).build_many(&self.sources).ok()));
        regex.as_ref().ok_or_else(|| self.fault())
    }

    fn fault(&self) -> Error {
        Error::Encode(format!("the pattern {:?} is too large", self.sources[0]))
    }

    /// The end of the match that starts at `from`, and the index of its source. Most split patterns
    /// match where the last match ended, and this loop costs less to enter than the library's.
    /// It adds the bytes that it looked at to `read`.
    #[inline]
    fn anchored(
        dfa: &dfa::DFA,
        cache: &mut dfa::Cache,
        text: &[u8],
        from: usize,
        read: &mut usize,
    ) -> Option<(usize, usize)> {
        let mut state = start_state(dfa, cache, text[..from].last().copied())?;
        let mut found = None;
        let source = |cache: &dfa::Cache, state| {
            if dfa.pattern_len() == 1 { 0 } else { dfa.match_pattern(cache, state, 0).as_usize() }
        };
        for (at, &byte) in text.iter().enumerate().skip(from) {
            state = dfa.next_state(cache, state, byte).ok()?;
            // A match shows one byte late.
            if state.is_match() {
                found = Some((at, source(cache, state)));
            } else if state.is_dead() {
                *read += at - from;
                return found;
            }
        }
        *read += text.len() - from;
        state = dfa.next_eoi_state(cache, state).ok()?;
        if state.is_match() { Some((text.len(), source(cache, state))) } else { found }
    }
}

fn start_state(dfa: &dfa::DFA, cache: &mut dfa::Cache, before: Option<u8>) -> Option<LazyStateID> {
    dfa.start_state(cache, &start::Config::new().anchored(Anchored::Yes).look_behind(before)).ok()
}

impl Matcher for Linear {
    fn find_all(&self, text: &str, found: &mut dyn FnMut(usize, usize)) -> Result<()> {
        let regex = self.regex()?;
        let mut cache = self.caches.lease(|| Box::new(regex.create_cache()));
        let (mut from, mut read) = (0, 0);
        while from < text.len() {
            let hit =
                Self::anchored(regex.forward(), cache.as_parts_mut().0, text.as_bytes(), from, &mut read);
            // A search may read far past its match, again and again, so the work is not the text's length.
            interrupt::tick(
                std::mem::take(&mut read) + if hit.is_none() { (text.len() - from) / 64 } else { 0 },
            )?;
            let (start, mut end, source) = match hit {
                Some((end, source)) => (from, end, source),
                None => match regex
                    .try_search(&mut cache, &Input::new(text).range(from..))
                    .map_err(|_| self.fault())?
                {
                    Some(hit) => (hit.start(), hit.end(), hit.pattern().as_usize()),
                    None => break,
                },
            };
            if source == 2 {
                end = text.floor_char_boundary(end - 1);
            }
            found(start, end);
            from = end;
        }
        Ok(())
    }

    /// True if the byte matches, and nothing after it could make that match longer or another win.
    fn isolates(&self, byte: u8) -> bool {
        let alone = || {
            let dfa = self.regex().ok().filter(|_| self.sources.len() == 1)?.forward();
            dfa.get_nfa().look_set_any().is_empty().then_some(())?;
            let mut cache =
                self.caches.lease(|| Box::new(self.regex().expect("it was just built").create_cache()));
            let cache = cache.as_parts_mut().0;
            let ends_here = |next: u8| {
                let mut state = start_state(dfa, cache, None)?;
                state = dfa.next_state(cache, state, byte).ok()?;
                state = dfa.next_state(cache, state, next).ok().filter(LazyStateID::is_match)?;
                let clears = cache.clear_count();
                let dead = (0..128).all(|last| {
                    cache.clear_count() == clears
                        && dfa.next_state(cache, state, last).is_ok_and(|end| end.is_dead())
                });
                dead.then_some(())
            };
            (0..128).try_for_each(ends_here)
        };
        alone().is_some()
    }
}
