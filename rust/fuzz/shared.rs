//! What the fuzz targets share.

#[path = "../core/tests/cases/mod.rs"]
pub mod cases;

use serde_json::{Value, json};
use tokenmill_core::{Stops, Stream};

/// Loads a tokenizer and, if that succeeds, uses it in every way. Errors are fine; panics are not.
pub fn exercise(plan: &Value, vocab: &[u8], merges: &[u8], text: &str) {
    let Some(engine) = cases::assemble(plan, vocab, merges) else { return };
    let texts = [text.to_owned(), "ab ca\n<x>é 中a".to_owned(), String::new()];
    for columns in [json!(["input_ids"]), json!(["input_ids", "offset_mapping", "word_ids"])] {
        let options =
            serde_json::from_value(json!({"add_special_tokens": true, "columns": columns})).unwrap();
        let Some((columns, ..)) = cases::results(&engine, &texts, &options, 1) else { continue };
        let stops = Stops::new(vec!["a a".into(), "é\n".into()], vec![7], false).expect("none is empty");
        let Ok(mut stream) = Stream::new(&engine.detokenizer, &[], false, stops) else { continue };
        let _ =
            columns[0].iter().take(200).try_for_each(|&id| stream.step(&engine.detokenizer, &[id]).map(drop));
        let _ = stream.flush(&engine.detokenizer);
    }
}
