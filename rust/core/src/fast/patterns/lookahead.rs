//! Patterns like `(?!.*>)`, which a regex engine runs in quadratic time.

use crate::error::Result;
use crate::stages::pattern::Matcher;

/// An empty match wherever `target` does, or does not, come before the next `stop`.
pub(crate) struct Lookahead {
    negated: bool,
    stop: char,
    target: char,
}

impl Lookahead {
    /// Takes `(?!.*X)`, `(?![^Y]*X)`, and the same with `=`.
    pub fn recognize(source: &str) -> Option<Self> {
        let inner = source.strip_prefix("(?")?.strip_suffix(')')?;
        let negated = inner.starts_with('!');
        let inner = inner.strip_prefix(['!', '='])?;
        let (stop, target) = match inner.strip_prefix(".*") {
            Some(target) => ('\n', target),
            None => inner
                .strip_prefix("[^")?
                .split_once("]*")
                .and_then(|(stop, target)| Some((literal(stop)?, target)))?,
        };
        Some(Self { negated, stop, target: literal(target)? })
    }
}

fn literal(source: &str) -> Option<char> {
    let is_meta = |c: char| r"\.^$*+?()[]{}|".contains(c);
    match source.chars().collect::<Vec<_>>()[..] {
        [c] if !is_meta(c) => Some(c),
        ['\\', c] if is_meta(c) => Some(c),
        _ => None,
    }
}

impl Matcher for Lookahead {
    fn find_all(&self, text: &str, found: &mut dyn FnMut(usize, usize)) -> Result<()> {
        let mut start = 0;
        for stretch in text.split_inclusive(self.stop) {
            let last_target = stretch.rfind(self.target);
            let positions = stretch.char_indices().map(|(at, _)| at);
            positions
                .filter(|&at| last_target.is_some_and(|last| at <= last) != self.negated)
                .for_each(|at| found(start + at, start + at));
            start += stretch.len();
        }
        if self.negated && !text.is_empty() {
            found(text.len(), text.len());
        }
        Ok(())
    }

    fn isolates(&self, byte: u8) -> bool {
        self.negated && char::from(byte) != self.target
    }
}
