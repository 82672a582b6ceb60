//! The merge list. A merge's rank is its place in the list, unless it is tied, and says nothing about its token's id.

use std::fmt;

use hashbrown::HashMap;
use serde::de::{self, DeserializeSeed, Deserializer, SeqAccess, Visitor};

use super::pairs::{Merge, NO_MERGE, Pairs, pair};
use crate::error::{Error, Result};
use crate::model::vocab::{Vocab, WithStr};

/// By rank, the ids that merge and the id that they make.
#[derive(Default)]
pub(crate) struct MergeList {
    pairs: Vec<u64>,
    results: Vec<u32>,
    /// Empty if no merges are tied. Tied ones have the rank of the first.
    ranks: Vec<u32>,
}

impl MergeList {
    /// Reads a list of `"a b"` or `["a", "b"]`. The right token loses `prefix_len` bytes when it joins.
    pub fn from_json(json: &str, vocab: &Vocab, prefix_len: usize) -> Result<Self> {
        let mut reader = Reader {
            vocab,
            prefix_len,
            list: Self::default(),
            text: String::new(),
            last_entry: 0,
            forms_seen: [false; 2],
        };
        let read = serde_json::Deserializer::from_str(json).deserialize_seq(&mut reader);
        read.map_err(|error| Error::Config(format!("model.merges: {error}")))?;
        Ok(reader.list)
    }

    pub fn push(&mut self, [left, right, result]: [u32; 3]) {
        self.pairs.push(pair(left, right));
        self.results.push(result);
    }

    /// Ties the neighbours that make the same token, or tokens of one group.
    pub fn tie(&mut self, groups: &[Vec<String>], vocab: &Vocab) {
        let members =
            groups.iter().enumerate().flat_map(|(at, group)| group.iter().map(move |token| (token, at)));
        let group_of: HashMap<_, _> =
            members.filter_map(|(token, at)| Some((vocab.id(token)?, at))).collect();
        let are_tied =
            |a: &u32, b: &u32| a == b || group_of.get(a).is_some_and(|it| group_of.get(b) == Some(it));
        for tied in self.results.chunk_by(are_tied) {
            self.ranks.extend(std::iter::repeat_n(self.ranks.len() as u32, tied.len()));
        }
    }

    fn ranks(&self) -> impl Iterator<Item = u32> + Clone {
        (0..self.pairs.len()).map(|at| self.ranks.get(at).copied().unwrap_or(at as u32))
    }
}

pub(crate) struct Merges {
    pub table: Pairs,
    list: MergeList,
}

impl Merges {
    pub fn new(list: MergeList) -> Result<Self> {
        if list.pairs.len() >= NO_MERGE as usize {
            return Err(Error::Config(format!("model.merges has more than {NO_MERGE} entries")));
        }
        let merges = list.ranks().zip(&list.results).map(|(rank, &result)| Merge { rank, result });
        Ok(Self { table: Pairs::new(&list.pairs, merges)?, list })
    }

    /// [`NO_MERGE`] if the two do not merge.
    #[inline(always)]
    pub fn rank(&self, left: u32, right: u32) -> u32 {
        self.table.get(left, right).rank
    }

    /// What `left` and `right` make, whose merge has this `rank`.
    #[inline(always)]
    pub fn result(&self, rank: u32, left: u32, right: u32) -> u32 {
        if self.list.ranks.is_empty() {
            self.list.results[rank as usize]
        } else {
            self.table.get(left, right).result
        }
    }

    pub fn ranks(&self) -> impl Iterator<Item = u32> {
        self.list.ranks()
    }

    pub fn results(&self) -> &[u32] {
        &self.list.results
    }

    /// The left and right id of every merge, by rank.
    pub fn pairs(&self) -> impl Iterator<Item = [u32; 2]> {
        self.list.pairs.iter().map(|&pair| [(pair >> 32) as u32, pair as u32])
    }
}

struct Reader<'a> {
    vocab: &'a Vocab,
    prefix_len: usize,
    list: MergeList,
    /// The two tokens of the merge being read, joined.
    text: String,
    last_entry: usize,
    /// Strings, and pairs. The reference takes no mixture.
    forms_seen: [bool; 2],
}

impl Reader<'_> {
    fn add<E: de::Error>(&mut self, middle: usize) -> std::result::Result<(), E> {
        let vocab = self.vocab;
        let missing = |token: &str| E::custom(format_args!("{token:?} is not in the vocabulary"));
        let (left, right) = self.text.split_at(middle);
        let (left_id, right_id) =
            (vocab.id(left).ok_or_else(|| missing(left))?, vocab.id(right).ok_or_else(|| missing(right))?);
        if self.prefix_len > 0 {
            right
                .get(self.prefix_len..)
                .ok_or_else(|| E::custom(format_args!("{right:?} lacks the subword prefix")))?;
            self.text.replace_range(middle..middle + self.prefix_len, "");
        }
        // Vocabularies mostly list tokens in the order of their merges, which saves a look-up.
        let next = Some(self.last_entry + 1)
            .filter(|&entry| entry < vocab.len() && vocab.text_at(entry) == self.text);
        self.last_entry = next.or_else(|| vocab.entry(&self.text)).ok_or_else(|| missing(&self.text))?;
        self.list.push([left_id, right_id, vocab.id_at(self.last_entry)]);
        Ok(())
    }
}

impl<'de> Visitor<'de> for &mut Reader<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of merges")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut merges: A) -> std::result::Result<(), A::Error> {
        while merges.next_element_seed(OneMerge(self))?.is_some() {}
        if self.forms_seen == [true; 2] {
            return Err(de::Error::custom("some are strings and some are pairs"));
        }
        Ok(())
    }
}

struct OneMerge<'a, 'b>(&'a mut Reader<'b>);

impl<'de> DeserializeSeed<'de> for OneMerge<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> std::result::Result<(), D::Error> {
        self.0.text.clear();
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for OneMerge<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("two tokens")
    }

    fn visit_str<E: de::Error>(self, line: &str) -> std::result::Result<(), E> {
        self.0.forms_seen[0] = true;
        if line.starts_with("#version") {
            return Ok(());
        }
        let mut spaces = line.bytes().enumerate().filter(|&(_, byte)| byte == b' ');
        let (Some((middle, _)), None) = (spaces.next(), spaces.next()) else {
            return Err(E::invalid_value(de::Unexpected::Str(line), &self));
        };
        self.0.text.extend([&line[..middle], &line[middle + 1..]]);
        self.0.add(middle)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut pair: A) -> std::result::Result<(), A::Error> {
        self.0.forms_seen[1] = true;
        let mut middle = 0;
        for _ in 0..2 {
            middle = self.0.text.len();
            let token = pair.next_element_seed(WithStr(|token: &str| self.0.text.push_str(token)))?;
            token.ok_or_else(|| de::Error::custom("expected two tokens"))?;
        }
        self.0.add(middle)
    }
}
