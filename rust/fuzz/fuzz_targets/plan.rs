//! Plans with any string, number or flag replaced, patterns included.
#![no_main]

use serde_json::{Value, json};
use tokenmill_fuzz::cases::{Case, Choices};

fn leaves<'a>(value: &'a mut Value, found: &mut Vec<&'a mut Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| leaves(item, found)),
        Value::Object(fields) => {
            fields.iter_mut().filter(|(key, _)| *key != "op").for_each(|(_, item)| leaves(item, found));
        }
        leaf => found.push(leaf),
    }
}

type Edit<'a> = (u8, &'a str, u64);

libfuzzer_sys::fuzz_target!(|input: ([u8; 64], Vec<Edit>, &str)| {
    let (shape, edits, text) = input;
    let mut case = Case::new(&mut Choices(&shape));
    let mut found = Vec::new();
    leaves(&mut case.plan, &mut found);
    for (at, string, number) in edits {
        let at = usize::from(at) % found.len();
        *found[at] = match &*found[at] {
            Value::Bool(flag) => json!(!flag),
            Value::Number(_) => json!(number >> (string.len() * 8 % 64)),
            _ => json!(string),
        };
    }
    tokenmill_fuzz::exercise(&case.plan, case.vocab.as_bytes(), case.merges.as_bytes(), text);
});
