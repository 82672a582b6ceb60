//! The vocabulary and merges of each model: valid tables, with any bytes spliced in.
#![no_main]

use tokenmill_fuzz::cases::{Case, Choices};

libfuzzer_sys::fuzz_target!(|input: ([u8; 96], Vec<(bool, u16, u8, &[u8])>, &str)| {
    let (shape, edits, text) = input;
    let case = Case::new(&mut Choices(&shape));
    let mut tables = [case.vocab.into_bytes(), case.merges.into_bytes()];
    for (which, at, removed, inserted) in edits {
        let table = &mut tables[usize::from(which)];
        let start = usize::from(at) % (table.len() + 1);
        table.splice(start..table.len().min(start + usize::from(removed % 8)), inserted.iter().copied());
    }
    tokenmill_fuzz::exercise(&case.plan, &tables[0], &tables[1], text);
});
