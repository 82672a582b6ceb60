//! The split patterns of the GPT family, as a few parameters.

use super::classes::{Classes, NUMBER};
use super::deepseek;
use crate::text::unicode::CharSet;

/// A letter that may start a word of a cased pattern.
pub(super) const UPPER: u8 = 1;
/// A letter that may end one. In patterns without case, every letter.
pub(super) const LOWER: u8 = 2;
pub(super) const LETTER: u8 = UPPER | LOWER;
pub(super) const WHITE: u8 = 8;
pub(super) const SPACE: u8 = 16;
/// May trail punctuation: CR, LF, and in some patterns the slash.
pub(super) const TRAILER: u8 = 32;
/// The apostrophe. With `LETTER`, a combining mark, which cased patterns take as letter and as punctuation.
pub(super) const SPECIAL: u8 = 64;

const GPT2: [&str; 2] = [
    r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
];
const CONTRACTIONS: [&str; 3] =
    [r"(?i:'s|'t|'re|'ve|'m|'ll|'d)", ASCII_CONTRACTIONS, r"'(?i:[sdmt]|ll|ve|re)"];
const ASCII_CONTRACTIONS: &str = r"(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])";
const PREFIX: &str = r"[^\r\n\p{L}\p{N}]?";
/// The letters that may start a word of a cased pattern, and those that may end one. The later rows are as GGUF
/// models run it, where only ASCII has case.
const CASES: [[&str; 2]; 3] = [
    [r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"],
    [r"[[^\P{L}a-z]\p{M}]", r"[[^\P{L}A-Z]\p{M}]"],
    [r"[^\P{L}a-z]", r"[^\P{L}A-Z]"],
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    Gpt2,
    /// Llama 3 and Qwen: a word takes one character before it, and newlines group.
    Llama,
    /// o200k and Tekken: the same, and a word ends where lower case turns to upper.
    Cased,
    /// Three patterns in a row, with classes of their own.
    DeepSeek,
}

#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub(super) family: Family,
    pub(super) contractions: bool,
    pub(super) max_digits: usize,
    /// An earlier step has cut out every digit, so the pattern sees the text end before each.
    pub(super) digits_apart: bool,
    slash_trails: bool,
    marks_are_letters: bool,
    /// A row of `CASES`.
    cases: u8,
    /// The long s, U+017F, counts as an s in contractions.
    folds_long_s: bool,
}

impl Style {
    /// Whether a text that is cut inside a long run of ASCII letters has the same pieces but for that one.
    pub fn ignores_cuts_in_runs(&self) -> bool {
        matches!(self.family, Family::Gpt2 | Family::Llama)
    }

    const PLAIN: Self = Self {
        family: Family::Gpt2,
        contractions: true,
        max_digits: usize::MAX,
        digits_apart: false,
        slash_trails: false,
        marks_are_letters: false,
        cases: 0,
        folds_long_s: false,
    };

    pub fn recognize(pattern: &str) -> Option<Self> {
        let mut style = Self::PLAIN;
        if GPT2.contains(&pattern) {
            return Some(style);
        }
        let mut rest = pattern;
        // Consumes the first of `choices` that comes next, and tells which.
        let mut take = |choices: &[&str]| {
            let index = choices.iter().position(|choice| rest.starts_with(choice))?;
            rest = &rest[choices[index].len()..];
            Some(index)
        };
        let endings = [String::new(), format!("{}?", CONTRACTIONS[0]), format!("{ASCII_CONTRACTIONS}?")];
        let cased = |[upper, lower]: [&str; 2]| {
            endings
                .each_ref()
                .map(|end| format!("{PREFIX}{upper}*{lower}+{end}|{PREFIX}{upper}+{lower}*{end}|"))
        };
        let cased = CASES.map(cased);
        style.folds_long_s = !pattern.contains(ASCII_CONTRACTIONS);
        if let Some(index) = take(&cased.iter().flatten().map(String::as_str).collect::<Vec<_>>()) {
            (style.family, style.contractions) = (Family::Cased, index % endings.len() > 0);
            style.cases = (index / endings.len()) as u8;
        } else {
            style.family = Family::Llama;
            style.contractions = take(&CONTRACTIONS).and_then(|_| take(&["|"])).is_some();
            take(&[PREFIX])?;
            style.marks_are_letters = take(&[r"\p{L}+|", r"+\p{L}+|", r"[\p{L}\p{M}]+|"])? == 2;
        }
        style.max_digits = 1 + take(&[r"\p{N}|", r"\p{N}{1,2}|", r"\p{N}{1,3}|"])?;
        take(&[if style.marks_are_letters { r" ?[^\s\p{L}\p{M}\p{N}]+" } else { r" ?[^\s\p{L}\p{N}]+" }])?;
        style.slash_trails = take(&[r"[\r\n]*|", r"+[\r\n]*|", r"[\r\n/]*|"])? == 2;
        take(&[r"\s*[\r\n]+|", r"\s*[\r\n]|"])?;
        (rest == r"\s+(?!\S)|\s+").then_some(style)
    }

    pub fn recognize_row(patterns: [&str; 3]) -> Option<Self> {
        // The published files spell CR and LF as themselves.
        let last = patterns[2].replace("\r\n", r"\r\n");
        ([patterns[0], patterns[1], &last] == deepseek::PATTERNS)
            .then_some(Self { family: Family::DeepSeek, ..Self::PLAIN })
    }

    /// This pattern behind a step that isolates digits.
    pub fn after_digits(self) -> Option<Self> {
        (self.family == Family::Gpt2).then_some(Self { digits_apart: true, max_digits: 1, ..self })
    }

    pub fn name(&self) -> &'static str {
        match self.family {
            Family::Gpt2 => "the GPT-2 pattern",
            Family::Llama => "a pattern of the Llama 3 and Qwen kind",
            Family::Cased => "a pattern of the o200k and Tekken kind",
            Family::DeepSeek => "DeepSeek's three patterns",
        }
    }

    pub(super) fn classes(self) -> Classes {
        let sets = match self.family {
            Family::DeepSeek => return deepseek::classes(),
            Family::Cased => {
                let [upper, lower] = CASES[usize::from(self.cases)];
                let marks = upper.contains(r"\p{M}").then_some((r"\p{M}", SPECIAL));
                [(upper, UPPER), (lower, LOWER)].into_iter().chain(marks).collect()
            }
            _ if self.marks_are_letters => vec![(r"[\p{L}\p{M}]", LOWER)],
            _ => vec![(r"\p{L}", LOWER)],
        };
        let sets: Vec<_> = sets
            .into_iter()
            .chain([(r"\p{N}", NUMBER)])
            .map(|(set, flag)| (CharSet::new(set), flag))
            .collect();
        Classes::new(move |c| match c {
            ' ' => WHITE | SPACE,
            '\r' | '\n' => WHITE | TRAILER,
            '/' if self.slash_trails => TRAILER,
            '\'' => SPECIAL,
            _ if c.is_whitespace() => WHITE,
            _ if self.digits_apart && c.is_numeric() => NUMBER,
            _ => sets.iter().filter(|(set, _)| set.contains(c)).map(|(_, flag)| flag).sum(),
        })
    }

    /// The length of the contraction that `text` starts with.
    #[inline(always)]
    pub(super) fn contraction(&self, text: &[u8]) -> Option<usize> {
        let folds = self.family != Family::Gpt2;
        let byte =
            |at: usize| text.get(at).map_or(0, |&byte| if folds { byte.to_ascii_lowercase() } else { byte });
        match [byte(0), byte(1), byte(2)] {
            _ if !self.contractions => None,
            [b'\'', b's' | b't' | b'm' | b'd', _] => Some(2),
            [b'\'', b'r' | b'v', b'e'] | [b'\'', b'l', b'l'] => Some(3),
            [b'\'', 0xC5, 0xBF] if self.folds_long_s => Some(3),
            _ => None,
        }
    }
}
