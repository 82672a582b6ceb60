//! Each fast trainer against its plain twin, and counting against the plain splitter.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{from_value, json};
use tokenmill_core::{Splitter, Text};
use tokenmill_train::{Counter, Tally, bpe, unigram};

fn words(pattern: &'static str) -> impl Strategy<Value = Vec<(String, u64)>> {
    prop::collection::vec((pattern, prop_oneof![1..4u64, 1..2000u64, Just(1 << 40)]), 0..40)
}

fn tally(words: &[(String, u64)]) -> Tally {
    let mut tally = Tally::new().unwrap();
    words.iter().for_each(|(word, count)| tally.add(word, *count).unwrap());
    tally
}

fn bpe_options() -> impl Strategy<Value = bpe::Options> {
    let maybe = |pattern: &'static str| prop::option::weighted(0.3, pattern);
    let sometimes = |most: usize| prop::option::weighted(0.2, 0..most);
    let tokens = || prop::collection::vec("[abc#]{1,3}", 0..3);
    let marks = (maybe("#{0,2}"), maybe("#|</w>"), "[a-e]{0,2}");
    (0..120usize, 0..4u64, marks, sometimes(5), sometimes(7), tokens(), tokens(), any::<[bool; 2]>())
        .prop_map(
            |(
                vocab_size,
                min_frequency,
                (prefix, suffix, initial_alphabet),
                limit_alphabet,
                max_token_length,
                first_tokens,
                banned,
                flags,
            )| {
                let ([unknown_separates, ignore_merges], old_merges) = (flags, Vec::new());
                bpe::Options {
                    vocab_size,
                    first_tokens,
                    min_frequency,
                    initial_alphabet,
                    limit_alphabet,
                    prefix,
                    suffix,
                    max_token_length,
                    old_merges,
                    unknown_separates,
                    ignore_merges,
                    banned,
                }
            },
        )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn bpe_equals_its_twin(words in words("[abc#é]{1,12}|[ab]{1,70}"), options in bpe_options()) {
        let expected = bpe::plain::train(&tally(&words), &options).unwrap();
        prop_assert_eq!(&bpe::train(tally(&words), &options).unwrap(), &expected);
        prop_assert_eq!(bpe::train_within(tally(&words), &options, 0).unwrap(), expected);
    }

    #[test]
    fn extending_equals_its_twin(old in words("[abc]{1,9}"), new in words("[abcd]{1,20}"), more in 0..30usize) {
        let base = bpe::plain::train(&tally(&old), &bpe::Options { vocab_size: 25, ..Default::default() }).unwrap();
        let id = |text: String| base.tokens.iter().position(|token| *token == text).unwrap() as u32;
        let with_result = |&[left, right]: &[u32; 2]| [left, right, id([left, right].map(|id| &*base.tokens[id as usize]).concat())];
        let old_merges = base.merges.iter().map(with_result).collect();
        let options = bpe::Options { vocab_size: base.tokens.len() + more, first_tokens: base.tokens, old_merges, ..Default::default() };
        prop_assert_eq!(bpe::train(tally(&new), &options).unwrap(), bpe::plain::train(&tally(&new), &options).unwrap());
    }

    #[test]
    fn unigram_equals_its_twin(
        words in prop::collection::vec(("[abcé]{1,9}|[abc]{1,9}|[ab]{1,9}|[abc]{50}|[abc]{400}", 1..300u64), 0..12),
        vocab_size in 3..40usize, max_piece_length in 1..8usize, seed_size in 0..120usize, n_sub_iterations in 0..3usize,
    ) {
        let options = unigram::Options { vocab_size, max_piece_length, seed_size, n_sub_iterations, ..Default::default() };
        let by_text = |tokens: Vec<_>| tokens.into_iter().collect::<BTreeMap<String, f64>>();
        let expected = unigram::plain::train(&tally(&words), &options).map(by_text).unwrap_or_default();
        let found = unigram::train(tally(&words), &options, 1).map(by_text).unwrap_or_default();
        prop_assert_eq!(found.keys().collect::<Vec<_>>(), expected.keys().collect::<Vec<_>>());
        prop_assert!(found.values().zip(expected.values()).all(|(a, b)| (a - b).abs() < 1e-6));
    }

    #[test]
    fn counting_equals_the_plain_splitter(texts in prop::collection::vec("(<x>|[ab é,1\\n']|a{14,17}){0,60}", 0..9), kind in 0..4usize, threads in 1..4usize) {
        let gpt2 = json!({"regex": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"});
        let split = |pattern, behavior| json!({"op": "split", "pattern": pattern, "behavior": behavior, "invert": false});
        let prefix = json!({"op": "prefix", "unless": "▁", "only_first": true});
        let steps = [
            json!([]),
            json!([{"op": "words"}]),
            json!([split(gpt2, "Isolated"), {"op": "bytes"}]),
            json!([prefix, {"op": "swap_spaces", "to": "▁"}, split(json!({"literal": "▁"}), "MergedWithNext")]),
        ];
        let token = json!({"content": "<x>", "single_word": false, "lstrip": true, "rstrip": false, "normalized": false, "special": true});
        let plan = from_value(json!({"added": [token], "normalizers": [], "steps": steps[kind]})).unwrap();
        let tuning = from_value(json!({"disabled": [], "cache_entries": 0, "task_bytes": 0})).unwrap();
        let splitter = Arc::new(Splitter::new(plan, None, &tuning).unwrap());
        let mut expected = BTreeMap::new();
        texts.iter().flat_map(|text| splitter.words(text).unwrap()).for_each(|(word, _)| *expected.entry(word).or_insert(0) += 1);
        let (mut counter, texts) = (Counter::new().unwrap(), texts.iter().map(|text| Text::from(&**text)).collect::<Vec<_>>());
        texts.chunks(4).for_each(|batch| counter.add_texts(&splitter, batch, threads, 0, true).unwrap());
        let found: BTreeMap<_, _> = counter.words().unwrap().iter().map(|(word, count)| (word.to_owned(), count)).collect();
        prop_assert_eq!(found, expected);
    }
}
