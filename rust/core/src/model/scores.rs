//! Unigram's table of tokens and scores.
//!
//! The reference reads scores with serde_json's default parser, which can miss the nearest float
//! by a step, and that step decides ties. So a file's scores are read with the same parser.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::error::{Error, Result};
use crate::model::vocab::{Vocab, VocabBuilder, WithStr};

/// `exact` is for a table that a live tokenizer wrote: its scores never went through that parser.
pub(super) fn read(json: &str, exact: bool) -> Result<(Vocab, Vec<f64>)> {
    let mut table = Table { tokens: VocabBuilder::default(), scores: Vec::new(), exact };
    serde_json::Deserializer::from_str(json).deserialize_seq(&mut table).map_err(fault)?;
    Ok((table.tokens.build_in_order(), table.scores))
}

/// Rewrites a table of exact scores with digits that the default parser reads to those very scores.
/// Where no such digits exist, a score stays as it is.
pub fn respell_scores(json: &str) -> Result<String> {
    let (vocab, scores) = read(json, true)?;
    let rows =
        vocab.iter().zip(scores).map(|((token, _), score)| Ok((token, RawValue::from_string(spell(score))?)));
    rows.collect::<serde_json::Result<Vec<_>>>().and_then(|rows| serde_json::to_string(&rows)).map_err(fault)
}

fn spell(score: f64) -> String {
    let shortest = format!("{score:?}");
    // The parser rounds the digits to a float and scales that, so try the floats around each scaled score.
    let scaled = (0..=40)
        .map(|places| (places, score * 10f64.powi(places)))
        .filter(|(_, x)| (1e15..1.8e19).contains(&x.abs()));
    let nearby =
        scaled.flat_map(|(places, x)| [x, x.next_up(), x.next_down()].map(|x| format!("{x:.0}e-{places}")));
    let reads_back = |digits: &String| serde_json::from_str::<f64>(digits).is_ok_and(|read| read == score);
    std::iter::once(shortest.clone()).chain(nearby).find(reads_back).unwrap_or(shortest)
}

fn fault(error: serde_json::Error) -> Error {
    Error::Config(format!("model.vocab: {error}"))
}

struct Table {
    tokens: VocabBuilder,
    scores: Vec<f64>,
    exact: bool,
}

impl<'de> Visitor<'de> for &mut Table {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of [token, score]")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rows: A) -> std::result::Result<(), A::Error> {
        while rows.next_element_seed(Row(self))?.is_some() {}
        Ok(())
    }
}

struct Row<'a>(&'a mut Table);

impl<'de> DeserializeSeed<'de> for Row<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> std::result::Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Row<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("[token, score]")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut row: A) -> std::result::Result<(), A::Error> {
        row.next_element_seed(WithStr(|token: &str| self.0.tokens.push_text(token)))?;
        let score = if self.0.exact {
            row.next_element::<&RawValue>()?.and_then(|digits| digits.get().parse().ok())
        } else {
            row.next_element()?
        };
        self.0.scores.push(score.ok_or_else(|| de::Error::custom("expected [token, score]"))?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &str = r#"[["a", -10.600127220153809], ["b", -9.108250617980957], ["c", -11.752033233642578], ["d", -9.566205024719238]]"#;

    /// Fails if any dependency turns serde_json's `float_roundtrip` on.
    #[test]
    fn the_default_parser_is_not_correctly_rounded() {
        assert_ne!(read(TABLE, false).unwrap().1, read(TABLE, true).unwrap().1);
    }

    #[test]
    fn respelled_scores_read_back_exactly() {
        assert_eq!(read(&respell_scores(TABLE).unwrap(), false).unwrap().1, read(TABLE, true).unwrap().1);
    }
}
