//! The parts of an engine, each by itself.

use serde_json::{from_value, json};
use tokenmill_core::{Decoder, Engine, Model, Run, Span, Splitter, Tables, plan};

fn tuning() -> plan::Tuning {
    from_value(json!({"disabled": [], "cache_entries": 64, "task_bytes": 64})).unwrap()
}

fn splitter(model: Option<&Model>) -> Splitter {
    let token = json!({"content": "<X>", "single_word": false, "lstrip": false, "rstrip": false, "normalized": false, "special": true});
    let plan = json!({"added": [token], "normalizers": [{"op": "lowercase"}], "steps": [{"op": "words"}]});
    Splitter::new(from_value(plan).unwrap(), model, &tuning()).unwrap()
}

#[test]
fn a_splitter_runs_with_no_model() {
    let words = [("ab", 0, 2), (",", 2, 3), ("<X>", 4, 7), ("é", 7, 9)];
    let expected = words.map(|(word, start, end)| (word.to_owned(), Span { start, end }));
    assert_eq!(splitter(None).words("Ab, <X>É").unwrap(), expected);
}

#[test]
fn a_model_is_built_from_tables() {
    let options = json!({"op": "bpe", "prefix": "", "suffix": "", "dropout": 0, "fuse_unk": false, "byte_fallback": false, "ignore_merges": false});
    let tables = |merge| Tables::new(["a", "b", "ab"].into_iter(), Vec::new(), [merge].into_iter());
    assert!(tables([0, 1, 3]).is_err());
    let model = Model::new(&from_value(options).unwrap(), tables([0, 1, 2]).unwrap()).unwrap();
    let text = json!({"content": {"text": {"second": false, "trims": []}}, "type_id": 0, "sequence_id": 0, "special": false});
    let mut templates = plan::Templates::default();
    templates.kinds[0][0].layouts[0][0].pieces.push(from_value(text).unwrap());
    let (splitter, decoder) =
        (splitter(Some(&model)), Decoder::new(&plan::Decoding::Steps(Vec::new())).unwrap());
    let engine = Engine::new(splitter.into(), model.into(), templates.into(), decoder.into(), tuning(), None);
    let mut ids = Vec::new();
    engine.encoder.encode_one("bAB<X>".into(), false, Run { threads: 1, seed: 0 }, &mut ids).unwrap();
    assert_eq!(ids, [1, 2, 3]);
}
