//! Sets of characters, by the names that patterns give them.

use regex_syntax::hir::{Class, HirKind};

/// The characters of a regex class, in Unicode 16 like Oniguruma's.
pub(crate) struct CharSet(Vec<(char, char)>);

impl CharSet {
    /// `class` is a constant of this crate.
    pub fn new(class: &'static str) -> Self {
        match regex_syntax::parse(class).map(|hir| hir.into_kind()) {
            Ok(HirKind::Class(Class::Unicode(set))) => {
                Self(set.iter().map(|range| (range.start(), range.end())).collect())
            }
            _ => unreachable!("{class} is not a character class"),
        }
    }

    pub fn contains(&self, c: char) -> bool {
        self.0.get(self.0.partition_point(|&(_, last)| last < c)).is_some_and(|&(first, _)| first <= c)
    }
}
