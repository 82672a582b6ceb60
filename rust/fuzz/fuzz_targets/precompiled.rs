//! Any bytes as SentencePiece's character map.
#![no_main]

use base64::Engine;
use serde_json::json;
use tokenmill_fuzz::cases::{Case, Choices};

libfuzzer_sys::fuzz_target!(|input: (&str, &[u8], bool, &[u8])| {
    let (text, strings, is_framed, trie) = input;
    let size = (trie.len() as u32).to_le_bytes();
    let map = if is_framed { [&size, trie, strings].concat() } else { trie.to_vec() };
    let mut case = Case::new(&mut Choices(&[]));
    let charsmap = base64::engine::general_purpose::STANDARD.encode(map);
    case.plan["normalizers"] = json!([{"op": "precompiled", "charsmap": charsmap}]);
    tokenmill_fuzz::exercise(&case.plan, case.vocab.as_bytes(), case.merges.as_bytes(), text);
});
