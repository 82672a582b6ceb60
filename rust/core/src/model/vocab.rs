//! A model's tokens, stored in one string.

use std::fmt;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashTable, hash_table::Entry};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, Visitor};

use crate::error::{Error, Result};

pub(crate) struct Vocab {
    text: String,
    /// Token i is `text[bounds[i]..bounds[i + 1]]`, in the order of the file.
    bounds: Vec<u32>,
    ids: Vec<u32>,
    by_text: HashTable<u32>,
    by_id: ById,
    hasher: RandomState,
}

/// Ids may be as large as four billion, so a table is used only when they are dense.
enum ById {
    /// Each id is its token's place in the file.
    InOrder,
    Dense(Vec<u32>),
    Sparse(HashMap<u32, u32>),
}

/// Tokens in the order of the file, not yet indexed.
#[derive(Default)]
pub(crate) struct VocabBuilder {
    text: String,
    ends: Vec<u32>,
    ids: Vec<u32>,
}

impl VocabBuilder {
    pub fn push_text(&mut self, token: &str) {
        self.text.push_str(token);
        self.ends.push(self.text.len() as u32);
    }

    /// Numbers the tokens by their place. If one is listed twice, its text finds the last.
    pub fn build_in_order(mut self) -> Vocab {
        self.ids = (0..self.ends.len() as u32).collect();
        self.build().0
    }

    /// Also returns the entries that a later one with the same text replaces.
    fn build(self) -> (Vocab, Vec<u32>) {
        let Self { text, ends, ids } = self;
        let bounds: Vec<u32> = std::iter::once(0).chain(ends).collect();
        let token = |entry: u32| {
            &text.as_bytes()[bounds[entry as usize] as usize..bounds[entry as usize + 1] as usize]
        };
        let hasher = RandomState::default();
        let mut by_text = HashTable::with_capacity(ids.len());
        let mut replaced = Vec::new();
        for entry in 0..ids.len() as u32 {
            let same = |&other: &u32| token(other) == token(entry);
            match by_text.entry(hasher.hash_one(token(entry)), same, |&other| hasher.hash_one(token(other))) {
                Entry::Occupied(mut place) => replaced.push(std::mem::replace(place.get_mut(), entry)),
                Entry::Vacant(place) => drop(place.insert(entry)),
            }
        }
        // Backwards, so that of two tokens with one id the first wins.
        let entries = ids.iter().enumerate().rev().map(|(entry, &id)| (id, entry as u32));
        let largest = ids.iter().max().map_or(0, |&id| id as usize);
        let by_id = if ids.iter().copied().eq(0..ids.len() as u32) {
            ById::InOrder
        } else if largest < ids.len() * 4 + 1024 {
            let mut table = vec![u32::MAX; largest + 1];
            entries.for_each(|(id, entry)| table[id as usize] = entry);
            ById::Dense(table)
        } else {
            ById::Sparse(entries.collect())
        };
        (Vocab { text, bounds, ids, by_text, by_id, hasher }, replaced)
    }
}

impl Vocab {
    /// Reads a JSON object from tokens to ids.
    pub fn from_json(json: &str) -> Result<Self> {
        let builder = serde_json::Deserializer::from_str(json).deserialize_map(VocabBuilder::default());
        let (vocab, mut replaced) =
            builder.map_err(|error| Error::Config(format!("model.vocab: {error}")))?.build();
        if replaced.is_empty() {
            return Ok(vocab);
        }
        replaced.sort_unstable();
        let mut distinct = VocabBuilder::default();
        for entry in (0..vocab.len()).filter(|&entry| replaced.binary_search(&(entry as u32)).is_err()) {
            distinct.push_text(vocab.text_at(entry));
            distinct.ids.push(vocab.ids[entry]);
        }
        Ok(distinct.build().0)
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    #[inline]
    pub fn id(&self, token: &str) -> Option<u32> {
        self.entry(token).map(|entry| self.ids[entry])
    }

    /// The token's place in the file.
    #[inline]
    pub fn entry(&self, token: &str) -> Option<usize> {
        let same = |&entry: &u32| self.bytes_at(entry as usize) == token.as_bytes();
        self.by_text.find(self.hasher.hash_one(token.as_bytes()), same).map(|&entry| entry as usize)
    }

    pub fn token(&self, id: u32) -> Option<&str> {
        let entry = match &self.by_id {
            ById::InOrder => Some(&id).filter(|&&id| (id as usize) < self.len()),
            ById::Dense(table) => table.get(id as usize).filter(|&&entry| entry != u32::MAX),
            ById::Sparse(map) => map.get(&id),
        };
        entry.map(|&entry| self.text_at(entry as usize))
    }

    #[inline]
    pub fn text_at(&self, entry: usize) -> &str {
        &self.text[self.bounds[entry] as usize..self.bounds[entry + 1] as usize]
    }

    #[inline]
    fn bytes_at(&self, entry: usize) -> &[u8] {
        &self.text.as_bytes()[self.bounds[entry] as usize..self.bounds[entry + 1] as usize]
    }

    pub fn id_at(&self, entry: usize) -> u32 {
        self.ids[entry]
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, u32)> + Clone {
        (0..self.len()).map(|entry| (self.text_at(entry), self.ids[entry]))
    }

    pub fn has_distinct_ids(&self) -> bool {
        self.len()
            == match &self.by_id {
                ById::InOrder => self.len(),
                ById::Dense(table) => table.iter().filter(|&&entry| entry != u32::MAX).count(),
                ById::Sparse(map) => map.len(),
            }
    }

    /// The ids of `<0x00>` to `<0xFF>`.
    pub fn byte_fallback_ids(&self) -> Box<[Option<u32>; 256]> {
        Box::new(std::array::from_fn(|byte| self.id(&format!("<0x{byte:02X}>"))))
    }
}

impl<'de> Visitor<'de> for VocabBuilder {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object from tokens to ids")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while map.next_key_seed(WithStr(|token: &str| self.push_text(token)))?.is_some() {
            self.ids.push(map.next_value()?);
        }
        Ok(self)
    }
}

/// Lends a JSON string to a function, which saves an allocation for every token.
pub struct WithStr<F>(pub F);

impl<'de, F: FnOnce(&str)> DeserializeSeed<'de> for WithStr<F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> std::result::Result<(), D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<F: FnOnce(&str)> Visitor<'_> for WithStr<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a token")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> std::result::Result<(), E> {
        (self.0)(text);
        Ok(())
    }
}
