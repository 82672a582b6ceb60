//! Places where a text can be cut so that its parts encode on their own.
//!
//! Parts let one document use every core, and let truncation leave the rest of a document unread.
//! A cut lies between two letters that every stage treats as ordinary: before a space that separates
//! them, or after a newline. `run_cuts.rs` finds others in a sequence.

use std::ops::Range;

use once_cell::race::OnceBox;

use super::char_map::is_local;
use super::run_cuts::RunCuts;
use super::scan::Rules;
use super::words::Words;
use crate::model::Model;
use crate::plan::{self, Behavior, Normalizer, Step};
use crate::runtime::memo::CharMemo;
use crate::stages::added::AddedTokens;
use crate::stages::normalize::{Chain, Normalize};
use crate::text::input::Text;

/// How far apart cuts inside a run are tried.
const RUN_STEP: usize = 1 << 16;

pub(crate) struct Parts {
    /// What each separator normalizes to, if the scanner is known to cut there.
    space: Option<char>,
    newline: Option<char>,
    /// Characters that may not stand before a separator, or after one, since an added token could reach across.
    barred: [hashbrown::HashSet<char>; 2],
    usable: CharMemo,
    /// Made on first use, since it reads the whole vocabulary.
    runs: Option<OnceBox<Option<RunCuts>>>,
}

impl Parts {
    pub fn new(
        plan: &plan::Splitter,
        added: &AddedTokens,
        normalizers: &[Box<dyn Normalize>],
        model: &Model,
        words: &Words,
    ) -> Result<(Self, String), &'static str> {
        let at_edges = |normalizer: &Normalizer| {
            matches!(normalizer, Normalizer::Strip { .. } | Normalizer::Prepend { .. })
        };
        if !plan.normalizers.iter().all(|normalizer| is_local(normalizer) || at_edges(normalizer)) {
            return Err("a normalizer's pattern could reach across a cut");
        }
        let head = &plan.steps[..words.head_end];
        let is_harmless = |step: &Step| match step {
            Step::Class { behavior, .. } => {
                matches!(behavior, Behavior::Isolated | Behavior::Contiguous)
                    && !head.iter().any(|step| matches!(step, Step::Prefix { .. }))
            }
            step => matches!(step, Step::Prefix { .. }),
        };
        if !head.iter().all(is_harmless) {
            return Err("a step before the scanner could reach across a cut");
        }
        let rules = words.rules(&plan.steps, model);
        let runs = (words.keeps_runs(&plan.steps) && RunCuts::go_with(added)).then(OnceBox::new);
        if rules.is_none() && runs.is_none() {
            return Err("no scanner proves where words end");
        }
        if matches!(&rules, Some(Rules::Joins(joins)) if is_letter(joins.marker)) {
            return Err("a letter stands for the space");
        }
        let cuts_at = |separator: char| {
            let normalized = normalize(normalizers, separator)?;
            let cuts = match rules.as_ref()? {
                Rules::Pattern(_) => normalized == separator,
                Rules::Runs(_) => normalized.is_whitespace(),
                Rules::Joins(joins) if separator == ' ' => !joins.joins('a', normalized),
                Rules::Joins(joins) => !joins.joins(normalized, 'a'),
            };
            cuts.then_some(normalized)
        };
        // A part that ended in a newline would lose it.
        let strips_end =
            plan.normalizers.iter().any(|it| matches!(it, Normalizer::Strip { right: true, .. }));
        let mut parts = Self {
            space: cuts_at(' '),
            newline: cuts_at('\n').filter(|_| !strips_end),
            barred: Default::default(),
            usable: CharMemo::new(),
            runs,
        };
        for added in added.all() {
            parts.bar_around(&added.spelling);
        }
        let places = match (parts.space.or(parts.newline), &parts.runs) {
            (Some(_), Some(_)) => "between words, and inside long runs of letters",
            (Some(_), None) => "between words",
            (None, Some(_)) => "inside long runs of letters",
            (None, None) => return Err("tokens can reach across spaces and newlines"),
        };
        Ok((parts, format!("long texts are cut {places}")))
    }

    fn bar_around(&mut self, token: &str) {
        let is_separator = |c: char| c.is_whitespace() || Some(c) == self.space || Some(c) == self.newline;
        self.barred[0].extend(token.chars().next_back());
        self.barred[1].extend(token.chars().next());
        for (left, right) in token.chars().zip(token.chars().skip(1)) {
            self.barred[0].extend(is_separator(right).then_some(left));
            self.barred[1].extend(is_separator(left).then_some(right));
        }
        if token == " " || token.chars().eq(self.space) {
            self.space = None;
        }
        if token == "\n" || token.chars().eq(self.newline) {
            self.newline = None;
        }
    }

    /// A cut soon after the unit `from.start`. One inside a run costs more, and is not tried before `from.end`.
    pub fn next_cut(
        &self,
        normalizers: &[Box<dyn Normalize>],
        added: &AddedTokens,
        model: &Model,
        text: Text,
        mut from: Range<usize>,
    ) -> Option<usize> {
        while from.start < text.units() {
            let cut = self.between_words(normalizers, text, from.start..from.end.min(text.units()));
            if let Some(cut) = cut.or_else(|| self.inside_run(normalizers, added, model, text, from.end)) {
                return Some(cut);
            }
            from = from.end..from.end + RUN_STEP;
        }
        None
    }

    fn inside_run(
        &self,
        normalizers: &[Box<dyn Normalize>],
        added: &AddedTokens,
        model: &Model,
        text: Text,
        from: usize,
    ) -> Option<usize> {
        let letters = || {
            (from..text.units())
                .map_while(|at| char::from_u32(text.unit(at)).filter(char::is_ascii_alphabetic))
        };
        if from + RUN_STEP / 2 > text.units() || letters().nth(63).is_none() {
            return None;
        }
        let runs = self
            .runs
            .as_ref()?
            .get_or_init(|| Box::new(RunCuts::new(model, added, |c| normalize(normalizers, c))));
        Some(from + runs.as_ref()?.find(model, letters(), text.units() - from)?)
    }

    fn between_words(
        &self,
        normalizers: &[Box<dyn Normalize>],
        text: Text,
        range: Range<usize>,
    ) -> Option<usize> {
        self.space.or(self.newline)?;
        let usable = |c: char| {
            let sides = self.usable.get(c.into(), |c| {
                let stop = matches!(c, '.' | '。');
                let output =
                    normalize(normalizers, c).filter(|&output| output == c && (is_letter(c) || stop));
                output.map_or(0, |c| {
                    u8::from(!self.barred[0].contains(&c))
                        | u8::from(!stop && !self.barred[1].contains(&c)) << 1
                })
            });
            [sides & 1 != 0, sides & 2 != 0]
        };
        (range.start.max(1)..range.end).find_map(|at| {
            let cut = match text.unit(at) {
                0x20 if self.space.is_some() => at,
                0x0A if self.newline.is_some() => at + 1,
                _ => return None,
            };
            let mut before = text.chars_before(at);
            let mut after = text.chars_from(at + 1);
            let (last, first) = (before.next()?, after.next()?);
            let fits = usable(last)[0] && (cut > at || is_letter(last)) && usable(first)[1];
            (fits && before.next().is_some_and(is_letter) && after.next().is_some_and(is_letter))
                .then_some(cut)
        })
    }
}

/// What `c` becomes between two letters, if that is one character.
fn normalize(normalizers: &[Box<dyn Normalize>], c: char) -> Option<char> {
    let mut chain = Chain::default();
    let mut run = |text: &str| {
        chain.run(normalizers.iter().filter_map(|stage| stage.past_the_start()), text, false).ok()?;
        chain.text(text).ok().map(str::to_owned)
    };
    let letter = run("a").filter(|letter| !letter.is_empty())?;
    let output = run(&format!("a{c}a"))?;
    let mut between = output.strip_prefix(&letter)?.strip_suffix(&letter)?.chars();
    between.next().filter(|_| between.next().is_none())
}

/// Common letters that are letters to every scanner, and that no normalizer joins to a neighbour.
fn is_letter(c: char) -> bool {
    matches!(c, 'a'..='z' | 'α'..='ω' | 'а'..='я' | 'ا'..='غ' | 'ف'..='ي' | 'ぁ'..='ゖ' | 'ァ'..='ヺ' | '一'..='鿕' | '가'..='힣')
}
