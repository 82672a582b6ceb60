//! Added tokens, which are cut out of the text before the model sees it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use hashbrown::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::plan;
use crate::runtime::{interrupt, memory};
use crate::text::unicode::is_word;

pub struct Added {
    pub id: u32,
    pub token: plan::AddedToken,
    /// What is searched for and decoded: the content, normalized if the token says so.
    pub(crate) spelling: String,
}

pub(crate) struct AddedTokens {
    tokens: Vec<Added>,
    by_content: HashMap<String, usize>,
    by_id: HashMap<u32, usize>,
    /// Matched in the text as given.
    pub raw: Finder,
    /// Matched in the normalized text.
    pub normalized: Finder,
}

impl AddedTokens {
    /// The ids in the file do not count: a token keeps its id in the vocabulary, or takes the next new one.
    pub fn new(
        listed: &[plan::AddedToken],
        matching: &plan::Matching,
        first_new_id: u32,
        id_in_vocab: impl Fn(&str) -> Option<u32>,
        mut normalize: impl FnMut(&str) -> Result<String>,
    ) -> Result<Self> {
        memory::ensure(listed.iter().map(|token| 512 + 64 * token.content.len()).sum())?;
        let mut tokens: Vec<Added> = Vec::new();
        let (mut by_content, mut by_id) = (HashMap::new(), HashMap::new());
        let mut new_ids = first_new_id..;
        for token in listed.iter().filter(|token| !token.content.is_empty()) {
            let mut token = token.clone();
            let is_verbatim = matching.verbatim.contains(&token.content);
            token.normalized |= is_verbatim;
            let spelling = if token.normalized && !is_verbatim {
                normalize(&token.content)?
            } else {
                token.content.clone()
            };
            let index = *by_content.entry(token.content.clone()).or_insert(tokens.len());
            let earlier = tokens.get(index);
            token.special |= earlier.is_some_and(|earlier| earlier.token.special);
            let known = earlier.map(|earlier| earlier.id).or_else(|| id_in_vocab(&token.content));
            let id = known.or_else(|| new_ids.next()).unwrap_or(u32::MAX);
            // With gaps in the vocabulary two tokens can get one id. Only the later is then matched.
            by_id.insert(id, index);
            match tokens.get_mut(index) {
                Some(earlier) => *earlier = Added { id, token, spelling },
                None => tokens.push(Added { id, token, spelling }),
            }
        }
        let finder = |normalized: bool| {
            let in_force = tokens
                .iter()
                .enumerate()
                .filter(|&(index, added)| matching.shared_ids || by_id[&added.id] == index);
            Finder::new(
                in_force.map(|(_, added)| added).filter(|added| added.token.normalized == normalized),
                matching,
            )
        };
        Ok(Self { raw: finder(false)?, normalized: finder(true)?, tokens, by_content, by_id })
    }

    pub fn all(&self) -> &[Added] {
        &self.tokens
    }

    pub fn by_content(&self, content: &str) -> Option<&Added> {
        self.by_content.get(content).map(|&index| &self.tokens[index])
    }

    pub fn by_id(&self, id: u32) -> Option<&Added> {
        self.by_id.get(&id).map(|&index| &self.tokens[index])
    }
}

#[derive(Clone, Copy)]
struct Rule {
    id: u32,
    single_word: bool,
    lstrip: bool,
    rstrip: bool,
    special: bool,
    unmatched: bool,
}

pub(crate) struct Finder {
    automaton: Option<AhoCorasick>,
    /// The bytes that its tokens begin with, if they are so few.
    first_bytes: Option<[u8; 3]>,
    rules: Vec<Rule>,
    longest_first: bool,
}

pub(crate) enum Segment {
    Text(Range<usize>),
    Token(u32, Range<usize>),
}

impl Finder {
    fn new<'a>(tokens: impl Iterator<Item = &'a Added>, matching: &plan::Matching) -> Result<Self> {
        let mut seen = HashSet::new();
        let tokens: Vec<_> =
            tokens.filter(|added| !added.spelling.is_empty() && seen.insert(&added.spelling)).collect();
        let build = || {
            AhoCorasick::builder()
                .match_kind(if matching.longest_first {
                    MatchKind::Standard
                } else {
                    MatchKind::LeftmostLongest
                })
                .build(tokens.iter().map(|added| &added.spelling))
        };
        let rule = |&&Added { id, ref token, .. }: &&Added| {
            let plan::AddedToken { single_word, lstrip, rstrip, special, .. } = *token;
            Rule {
                id,
                single_word,
                lstrip,
                rstrip,
                special,
                unmatched: matching.unmatched.contains(&token.content),
            }
        };
        let firsts: HashSet<_> = tokens.iter().map(|added| added.spelling.as_bytes()[0]).collect();
        let mut repeated = firsts.iter().copied().cycle();
        Ok(Self {
            first_bytes: (1..=3)
                .contains(&firsts.len())
                .then(|| [(); 3].map(|()| repeated.next().unwrap_or(0))),
            automaton: (!tokens.is_empty())
                .then(build)
                .transpose()
                .map_err(|error| Error::Config(format!("added_tokens: {error}")))?,
            rules: tokens.iter().map(rule).collect(),
            longest_first: matching.longest_first,
        })
    }

    /// For a line, starting the automaton costs more than this search.
    #[inline]
    pub fn is_surely_absent(&self, text: &str) -> bool {
        self.automaton.is_none()
            || self.first_bytes.is_some_and(|[a, b, c]| memchr::memchr3(a, b, c, text.as_bytes()).is_none())
    }

    /// Visits the tokens of `text` and the non-empty stretches between them. A special token stays
    /// text where `is_literal` says so, which is told whether the token is an unmatched one. A match that is
    /// turned down is not tried again shorter.
    #[inline]
    pub fn split(
        &self,
        text: &str,
        is_literal: impl Fn(Range<usize>, bool) -> bool,
        mut visit: impl FnMut(Segment) -> Result<()>,
    ) -> Result<()> {
        let Some(automaton) = &self.automaton else {
            return if text.is_empty() { Ok(()) } else { visit(Segment::Text(0..text.len())) };
        };
        let is_refused = |rule: Rule, Range { start, end }: Range<usize>| {
            (rule.special && is_literal(start..end, rule.unmatched))
                || (rule.single_word
                    && (text[..start].ends_with(is_word) || text[end..].starts_with(is_word)))
        };
        if self.longest_first {
            return self.split_longest_first(automaton, text, &is_refused, &mut visit);
        }
        let mut done = 0;
        // Remembered, or a run of newline tokens would each scan to the end of the run.
        let mut spaces_end = 0;
        for found in automaton.find_iter(text) {
            let rule = self.rules[found.pattern()];
            let Range { mut start, mut end } = found.range();
            if is_refused(rule, start..end) {
                continue;
            }
            if rule.lstrip {
                start = done + text.get(done..start).map_or(0, |before| before.trim_end().len());
            }
            if rule.rstrip {
                if spaces_end < end {
                    spaces_end = text.len() - text[end..].trim_start().len();
                }
                end = spaces_end;
            }
            if done < start {
                visit(Segment::Text(done..start))?;
            }
            if start < end {
                visit(Segment::Token(rule.id, start..end))?;
                done = end;
            }
        }
        if done < text.len() { visit(Segment::Text(done..text.len())) } else { Ok(()) }
    }

    #[inline(never)]
    fn split_longest_first(
        &self,
        automaton: &AhoCorasick,
        text: &str,
        is_refused: &dyn Fn(Rule, Range<usize>) -> bool,
        visit: &mut dyn FnMut(Segment) -> Result<()>,
    ) -> Result<()> {
        let mut matches = Vec::new();
        // The search that gives overlaps is slower, and most texts have no token at all.
        if automaton.is_match(text) {
            for found in automaton.find_overlapping_iter(text) {
                interrupt::tick(1)?;
                if !is_refused(self.rules[found.pattern()], found.range()) {
                    memory::push(&mut matches, (found.start() as u32, found.len() as u32, found.pattern()))?;
                }
            }
        }
        matches.sort_unstable_by_key(|&(start, len, pattern)| (Reverse(len), self.rules[pattern].id, start));
        memory::ensure(64 * matches.len().min(text.len()))?;
        // By start, the end and id of each token so far.
        let mut taken = BTreeMap::<usize, (usize, u32)>::new();
        for (start, len, pattern) in matches {
            let (rule, mut start, mut end) = (self.rules[pattern], start as usize, (start + len) as usize);
            let free_from = taken.range(..end).next_back().map_or(0, |(_, &(end, _))| end);
            if free_from > start {
                continue;
            }
            let is_space = |c| matches!(c, ' ' | '\t'..='\r');
            if rule.lstrip {
                start = free_from + text[free_from..start].trim_end_matches(is_space).len();
            }
            if rule.rstrip {
                let free_to = taken.range(end..).next().map_or(text.len(), |(&start, _)| start);
                end = free_to - text[end..free_to].trim_start_matches(is_space).len();
            }
            taken.insert(start, (end, rule.id));
        }
        let mut done = 0;
        for (start, (end, id)) in taken {
            if done < start {
                visit(Segment::Text(done..start))?;
            }
            visit(Segment::Token(id, start..end))?;
            done = end;
        }
        if done < text.len() { visit(Segment::Text(done..text.len())) } else { Ok(()) }
    }
}
