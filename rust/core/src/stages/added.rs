//! Added tokens, which are cut out of the text before the model sees it.

use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use hashbrown::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::plan;
use crate::runtime::memory;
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
            let spelling = if token.normalized { normalize(&token.content)? } else { token.content.clone() };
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
            let in_force = tokens.iter().enumerate().filter(|&(index, added)| by_id[&added.id] == index);
            Finder::new(in_force.map(|(_, added)| added).filter(|added| added.token.normalized == normalized))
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
}

pub(crate) struct Finder {
    automaton: Option<AhoCorasick>,
    rules: Vec<Rule>,
}

pub(crate) enum Segment {
    Text(Range<usize>),
    Token(u32, Range<usize>),
}

impl Finder {
    fn new<'a>(tokens: impl Iterator<Item = &'a Added>) -> Result<Self> {
        let mut seen = HashSet::new();
        let tokens: Vec<_> =
            tokens.filter(|added| !added.spelling.is_empty() && seen.insert(&added.spelling)).collect();
        let build = || {
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(tokens.iter().map(|added| &added.spelling))
        };
        let rule = |&&Added { id, ref token, .. }: &&Added| {
            let plan::AddedToken { single_word, lstrip, rstrip, special, .. } = *token;
            Rule { id, single_word, lstrip, rstrip, special }
        };
        Ok(Self {
            automaton: (!tokens.is_empty())
                .then(build)
                .transpose()
                .map_err(|error| Error::Config(format!("added_tokens: {error}")))?,
            rules: tokens.iter().map(rule).collect(),
        })
    }

    /// Visits the tokens of `text` and the non-empty stretches between them. A special token stays
    /// text where `is_literal` says so. A match that is turned down is not tried again shorter.
    #[inline]
    pub fn split(
        &self,
        text: &str,
        is_literal: impl Fn(Range<usize>) -> bool,
        mut visit: impl FnMut(Segment) -> Result<()>,
    ) -> Result<()> {
        let mut done = 0;
        // Remembered, or a run of newline tokens would each scan to the end of the run.
        let mut spaces_end = 0;
        for found in self.automaton.iter().flat_map(|automaton| automaton.find_iter(text)) {
            let rule = self.rules[found.pattern()];
            let Range { mut start, mut end } = found.range();
            if (rule.special && is_literal(start..end))
                || (rule.single_word
                    && (text[..start].ends_with(is_word) || text[end..].starts_with(is_word)))
            {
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
}
