//! Decides where the word cache goes in a list of steps, and which scanner feeds it.

use std::ops::Range;

use super::junctions::Junctions;
use super::lanes::Lanes;
use super::symbols::{Alphabet, Symbols};
use super::{prose, superwords};
use crate::fast::report::{Report, Verdict};
use crate::fast::scan::{Joins, Rules, Runs, Scanner, Style};
use crate::model::Model;
use crate::plan::{Accelerator, Behavior, Class, Pattern, Step, Tuning};
use crate::runtime::simd::Level;

const WHITESPACE: Step = Step::Class { class: Class::Whitespace, behavior: Behavior::Removed };
const PUNCTUATION: Step = Step::Class { class: Class::Punctuation, behavior: Behavior::Isolated };
const DIGITS: Step = Step::Class { class: Class::Digit, behavior: Behavior::Isolated };

const CLIP: &str = r"'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+";
const CLIP_TOKENS: &str = r"<\|startoftext\|>|<\|endoftext\|>|";

/// A scanner's rules, the number of steps that they replace, and their name.
type Found = (Rules, usize, &'static str);

pub(super) enum Cutter {
    /// The head's pieces are looked up as they are.
    None,
    /// The one plain step between head and tail.
    Plain,
    Scanner(Scanner),
    /// A scanner that cuts inside words, where no merge can cross.
    InsideWords(Scanner),
}

pub(crate) struct Words {
    pub head_end: usize,
    pub(super) tail_start: usize,
    pub(super) cutter: Cutter,
    pub(super) lanes: Option<Lanes>,
    pub(super) has_windows: bool,
    pub(super) junctions: Option<Junctions>,
    /// The rank of the first merge that the junctions ignore.
    pub(super) superwords: Option<u32>,
    /// Set if wide characters are cut apart before the cache sees them.
    pub(super) prose: Option<Level>,
    pub(super) cache_entries: Option<usize>,
    pub(super) queues: bool,
    /// Every piece gives at least one token.
    pub(super) never_drops: bool,
    pub verdicts: Vec<Verdict>,
}

impl Words {
    pub fn new(steps: &[Step], model: &Model, tuning: &Tuning) -> Self {
        select(steps, model, tuning)
    }

    pub fn cuts_inside_words(&self) -> bool {
        matches!(self.cutter, Cutter::InsideWords(_))
    }

    /// Whether a text may wait in the queue. If it is to be truncated, pieces must then stand in for tokens.
    pub fn can_queue(&self, is_truncated: bool) -> bool {
        self.queues && (self.never_drops || !is_truncated)
    }

    /// Whether `prose` could cut this piece out of a word, here or elsewhere.
    pub(super) fn could_be_part(&self, piece: &str, is_tracked: bool) -> bool {
        self.prose.is_some() && !is_tracked && prose::has_wide_end(piece)
    }

    /// Whether a run of ASCII letters reaches BPE in one word, and a cut inside it changes no other.
    pub fn keeps_runs(&self, steps: &[Step]) -> bool {
        self.has_windows
            && match (&self.cutter, scanner_for(&steps[self.head_end..])) {
                (Cutter::Plain, _) => false,
                (Cutter::Scanner(_), Some((Rules::Pattern(style), ..))) => style.ignores_cuts_in_runs(),
                _ => true,
            }
    }

    /// The rules by which any text is known to fall into pieces that encode on their own.
    pub fn rules(&self, steps: &[Step], model: &Model) -> Option<Rules> {
        match (&self.cutter, &self.junctions) {
            (Cutter::Scanner(_), _) => scanner_for(&steps[self.head_end..]).map(|(rules, ..)| rules),
            (Cutter::InsideWords(_), Some(junctions)) if !model.as_bpe()?.options.ignore_merges => {
                Some(Rules::Joins(junctions.groups))
            }
            _ => None,
        }
    }
}

fn select(steps: &[Step], model: &Model, tuning: &Tuning) -> Words {
    let mut report = Report::new(tuning);
    let (cache_entries, level) = (tuning.cache_entries, report.level());
    let earliest = past_positional(steps);
    let first_fine_cut =
        (earliest..steps.len()).find(|&at| scanner_for(&steps[at..]).is_some() || picks_words(&steps[at]));
    let cut = first_fine_cut.or_else(|| (earliest..steps.len()).rfind(|&at| is_cut(&steps[at])));
    let found = cut.and_then(|at| scanner_for(&steps[at..]));
    let rewrites =
        || steps.iter().rposition(|step| matches!(step, Step::Prefix { .. })).map_or(0, |at| at + 1);
    let mut head_end = cut.unwrap_or_else(rewrites);
    let mut tail_start =
        head_end + found.as_ref().map_or(usize::from(cut.is_some()), |&(_, replaced, _)| replaced);

    let alphabet = Alphabet::of(&steps[tail_start..]).ok_or("further steps follow the split");
    let bpe = model.as_bpe().ok_or("the model is not BPE");
    let bpe =
        bpe.and_then(|bpe| if bpe.has_affixes() { Err("tokens carry a prefix or suffix") } else { Ok(bpe) });
    let symbols = bpe.and(alphabet).and_then(|alphabet| Symbols::new(&model.vocab, alphabet));
    let has_every_byte = symbols.as_ref().is_ok_and(|symbols| symbols.has_every_byte);
    let never_drops = alphabet.is_ok() && (has_every_byte || model.unk_id().is_some());
    let lanes = report.attempt(Accelerator::Lanes, || {
        Ok((
            Lanes::new(symbols.clone()?, bpe?, &model.vocab, level),
            "new words are merged side by side".into(),
        ))
    });
    let windows = report.attempt(Accelerator::Windows, || {
        lanes.as_ref().ok_or("there are no lanes")?;
        Ok(((), "words of any length are merged a window at a time".into()))
    });
    let allows_fragments = report.allows(Accelerator::Fragments);
    let superwords = report.attempt(Accelerator::Superwords, || match found {
        _ if windows.is_none() || !allows_fragments => Err("it needs windows and fragments"),
        _ if !has_every_byte => Err("the model is no BPE over every byte"),
        Some(_) => Err("the split keeps words apart"),
        None => superwords::late_rank(bpe?, &model.vocab),
    });
    let junctions = report.attempt(Accelerator::Fragments, || {
        let junctions = match model.as_unigram() {
            Some(_) => Junctions::for_unigram(model, &steps[tail_start..]),
            None => Junctions::for_bpe(bpe?, &model.vocab, symbols?, superwords),
        };
        Ok((junctions?, "new words are cut where no token can cross".into()))
    });

    // A split at a literal may leave whole documents, which is as good as none.
    let coarse = cut.is_none_or(|at| matches!(steps[at], Step::Split { pattern: Pattern::Literal(_), .. }));
    let groups = junctions.as_ref().filter(|_| bpe.is_ok()).map(|junctions| junctions.groups);
    let groups = groups
        .filter(|groups| coarse && groups.cuts_anywhere() && matches!(alphabet, Ok(Alphabet::Chars { .. })));
    let replaced = found.as_ref().map(|&(_, replaced, _)| replaced);
    let scanner = report.attempt(Accelerator::Scanner, || match (found, groups) {
        (Some((rules, _, name)), _) => Ok((Cutter::Scanner(Scanner::new(rules, level)), name.into())),
        (None, Some(groups)) => {
            head_end = tail_start;
            Ok((
                Cutter::InsideWords(Scanner::new(Rules::Joins(groups), level)),
                "cuts between kinds of characters that no token joins".into(),
            ))
        }
        _ if cut.is_none() => Err("there is no split"),
        _ => Err("the split is of no known kind"),
    });
    let cutter = scanner.unwrap_or_else(|| {
        if tail_start > head_end {
            head_end = tail_start - 1;
            return Cutter::Plain;
        }
        if replaced.is_some() {
            (head_end, tail_start) = (steps.len(), steps.len());
        }
        Cutter::None
    });
    let prose = report.attempt(Accelerator::Prose, || match (&cutter, &junctions) {
        (_, None) => Err("there are no fragments"),
        (_, Some(junctions)) if lanes.is_none() || !junctions.knows_wide_pairs() => {
            Err("the model is no BPE that spells every character")
        }
        (Cutter::Scanner(scanner) | Cutter::InsideWords(scanner), _) if scanner.keeps_all() => {
            Ok((level, "text without spaces is looked up by fragments, not by sentences".into()))
        }
        _ => Err("no scanner cuts all of the text"),
    });
    let cache_entries = report.attempt(Accelerator::Cache, || {
        Ok((cache_entries, "all threads share the pieces that they have encoded".into()))
    });
    let queue = report.attempt(Accelerator::Queue, || match cutter {
        _ if model.can_fail() => Err("unknown text is an error, which must name its row"),
        Cutter::InsideWords(_) if bpe.is_ok_and(|bpe| bpe.options.ignore_merges) => {
            Err("a piece encodes differently if it is a whole text")
        }
        _ => Ok(((), "the new words of short texts are encoded together".into())),
    });
    Words {
        head_end,
        tail_start,
        cutter,
        lanes,
        has_windows: windows.is_some(),
        junctions,
        superwords,
        prose,
        cache_entries,
        queues: queue.is_some(),
        never_drops,
        verdicts: report.verdicts,
    }
}

/// A piece that is remembered must not depend on where it stands, so it is cut no earlier than this.
fn past_positional(steps: &[Step]) -> usize {
    steps
        .iter()
        .rposition(|step| matches!(step, Step::Prefix { only_first: true, .. }))
        .map_or(0, |at| at + 1)
}

/// The first steps that a scanner can stand in for with any model, and its rules.
pub(crate) fn scannable(steps: &[Step]) -> Option<(Range<usize>, Rules)> {
    (past_positional(steps)..steps.len())
        .find_map(|at| scanner_for(&steps[at..]).map(|(rules, replaced, _)| (at..at + replaced, rules)))
}

fn scanner_for(steps: &[Step]) -> Option<Found> {
    if let [first, second, third, ..] = steps
        && let [Some(first), Some(second), Some(third)] = [first, second, third].map(isolated_regex)
        && let Some(style) = Style::recognize_row([first, second, third])
    {
        return Some((Rules::Pattern(style), 3, style.name()));
    }
    match steps {
        [Step::Split { pattern: Pattern::Regex(source), behavior: Behavior::Removed, invert: true }, ..]
            if source.strip_prefix(CLIP_TOKENS).unwrap_or(source) == CLIP =>
        {
            // No match holds white space or looks beyond itself, so the step can stay in the tail.
            Some((Rules::Runs(Runs::Whitespace), 0, "white space, ahead of CLIP's pattern"))
        }
        [DIGITS, next, ..] => Some((
            Rules::Pattern(style_of(next)?.after_digits()?),
            2,
            "single digits, then the GPT-2 pattern",
        )),
        [WHITESPACE, PUNCTUATION, ..] => Some((Rules::Runs(Runs::Bert), 2, "white space and punctuation")),
        [WHITESPACE, ..] => Some((Rules::Runs(Runs::Whitespace), 1, "white space")),
        [Step::Words, ..] => Some((Rules::Runs(Runs::Words), 1, "words and symbols")),
        [
            Step::SwapSpaces { to },
            Step::Split { pattern: Pattern::Literal(at), behavior: Behavior::MergedWithNext, invert: false },
            ..,
        ] if at.chars().eq([*to]) => {
            // The steps stay in the tail, where they split runs of spaces.
            Some((Rules::Joins(Joins::up_to_spaces(*to)), 0, "Metaspace"))
        }
        [step, ..] => style_of(step).map(|style| (Rules::Pattern(style), 1, style.name())),
        [] => None,
    }
}

fn isolated_regex(step: &Step) -> Option<&str> {
    match step {
        Step::Split { pattern: Pattern::Regex(source), behavior: Behavior::Isolated, .. } => Some(source),
        _ => None,
    }
}

/// These patterns match every character, so most behaviours isolate the matches.
fn style_of(step: &Step) -> Option<Style> {
    match step {
        Step::Split { behavior: Behavior::Contiguous, .. }
        | Step::Split { behavior: Behavior::Removed, invert: false, .. } => None,
        Step::Split { pattern: Pattern::Regex(source), .. } => Style::recognize(source),
        _ => None,
    }
}

/// Keeps only the matches of a pattern, which are then short enough to cache.
fn picks_words(step: &Step) -> bool {
    matches!(step, Step::Split { behavior: Behavior::Removed, invert: true, .. })
}

fn is_cut(step: &Step) -> bool {
    !matches!(step, Step::Prefix { .. } | Step::SwapSpaces { .. } | Step::Bytes)
}
