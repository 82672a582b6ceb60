//! Scripts as the UnicodeScripts pre-tokenizer sees them: Unicode 9, with Japanese as one script.

use unicode_script::{Script, UnicodeScript};

use super::char_set::CharSet;

pub(crate) struct Scripts {
    assigned: CharSet,
}

impl Scripts {
    pub fn new() -> Self {
        Self { assigned: CharSet::new(r"\p{Age=V9_0}") }
    }

    /// `None` for a character that joins any script.
    pub fn of(&self, c: char) -> Option<Script> {
        match c {
            ' ' => None,
            '\u{30FC}' => Some(Script::Han),
            // Later versions moved these to another script.
            '\u{0589}' | '\u{061C}' => Some(Script::Common),
            '\u{0953}' | '\u{0954}' => Some(Script::Devanagari),
            _ if !self.assigned.contains(c) => None,
            _ => match c.script() {
                Script::Unknown => None,
                Script::Hiragana | Script::Katakana => Some(Script::Han),
                script => Some(script),
            },
        }
    }
}
