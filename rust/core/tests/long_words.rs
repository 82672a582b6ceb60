//! Words of many windows, cut among threads, against the plain engine.

#[allow(dead_code)]
mod cases;

use cases::{ACCELERATORS, assemble, results};
use fastrand::Rng;
use serde_json::{Map, Value, json};

/// Merges of the neighbours in `text`, as a trainer would find them. Out of order, they still define an encoding.
fn tables(rng: &mut Rng, text: &str) -> (String, String) {
    let mut tokens: Vec<_> = "ACGTa".chars().map(String::from).collect();
    let mut word: Vec<_> = text[..1500].chars().map(String::from).collect();
    let (mut merges, longest) = (Vec::new(), rng.choice([4, 12, 100]).unwrap());
    for _ in 0..rng.usize(..400) {
        let Some([left, right]) = word.get(rng.usize(..word.len())..).and_then(<[_]>::first_chunk).cloned()
        else {
            continue;
        };
        let joined = [&*left, &right].concat();
        if joined.len() <= longest {
            word.dedup_by(|next, last| {
                (*last == left && *next == right).then(|| last.clone_from(&joined)).is_some()
            });
            tokens.extend((!tokens.contains(&joined)).then_some(joined));
            merges.push([left, right]);
        }
    }
    if rng.u8(..3) == 0 {
        rng.shuffle(&mut merges);
    }
    // Only small ids get a grid.
    let ids = rng.choice([0, 20_000]).unwrap()..;
    let vocab: Map<_, _> = tokens.into_iter().zip(ids.map(Value::from)).collect();
    (Value::from(vocab).to_string(), json!(merges).to_string())
}

/// Random letters, with runs and repeats as a genome has them.
fn sequence(rng: &mut Rng, len: usize) -> String {
    let (letters, rarity) = (&b"ACGTa"[..rng.usize(2..=5)], rng.choice([20, 2000]).unwrap());
    let mut text = String::new();
    while text.len() < len {
        let unit: String = (0..rng.usize(1..4)).map(|_| char::from(*rng.choice(letters).unwrap())).collect();
        text += &unit.repeat(if rng.usize(..rarity) == 0 { rng.usize(..rarity.max(150)) } else { 1 });
    }
    text
}

#[test]
fn windows_and_cuts_change_no_token() {
    let cases = std::env::var("PROPTEST_CASES").map_or(300, |count| count.parse().unwrap()) / 5;
    for seed in 0..cases {
        let rng = &mut Rng::with_seed(seed);
        let long = sequence(rng, 70_000);
        let (vocab, merges) = tables(rng, &long);
        let mut texts: Vec<_> =
            (0..5).map(|_| long[rng.usize(..1000)..][..rng.usize(..2000)].to_owned()).collect();
        texts.push(long);
        let text = json!({"content": {"text": {"second": false, "trims": []}}, "type_id": 0, "sequence_id": 0, "special": false});
        let layout = json!({"pieces": [text], "padding_sequence_id": 0});
        let template = json!({"reserved": 0, "layouts": [[layout, layout], [layout, layout]], "fault": null});
        let gpt2 =
            json!({"regex": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"});
        let words = json!({"op": "split", "pattern": gpt2, "behavior": "Isolated", "invert": false});
        let steps = rng.choice([json!([]), json!([{"op": "words"}]), json!([words, {"op": "bytes"}])]);
        let mut plan = json!({
            "added": [], "normalizers": [], "steps": steps, "decoders": [],
            "model": {
                "op": "bpe", "prefix": "", "suffix": "", "dropout": 0, "fuse_unk": false, "byte_fallback": false,
                "ignore_merges": rng.bool(), "equal_ranks": rng.bool().then_some([["AC", "CA", "AA", "CC"]]),
            },
            "templates": {"kinds": [[template, template], [template, template]]},
            "tuning": {"disabled": [], "cache_entries": 64, "task_bytes": 100},
        });
        let fast = assemble(&plan, vocab.as_bytes(), merges.as_bytes()).unwrap();
        assert!(fast.verdicts().iter().any(|it| it.detail.ends_with("inside long runs of letters")));
        plan["tuning"]["disabled"] = json!(ACCELERATORS);
        let plain = assemble(&plan, vocab.as_bytes(), merges.as_bytes()).unwrap();
        let cut = json!({"max_length": rng.usize(1..3000), "strategy": "longest_first", "left": false, "stride": 0, "overflow": false});
        for (columns, truncation, threads) in [(1, None, 1), (1, None, 4), (1, Some(cut), 1), (3, None, 2)] {
            let columns = &["input_ids", "offset_mapping", "word_ids"][..columns];
            let options =
                serde_json::from_value(json!({"columns": columns, "truncation": truncation})).unwrap();
            let expected = results(&plain, &texts, &options, 1);
            assert!(
                expected.is_some() && results(&fast, &texts, &options, threads) == expected,
                "seed {seed}"
            );
        }
    }
}
