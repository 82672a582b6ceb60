//! The vocabulary and merges of each model: valid tables, with any bytes spliced in.
#![no_main]

use tokenmill_fuzz::cases::{Case, Choices};

/// Whether it is to the merges, where it is, how much it removes, and what it inserts.
type Edit<'a> = (bool, u16, u8, &'a [u8]);

libfuzzer_sys::fuzz_target!(|input: ([u8; 96], Vec<Edit>, &str)| {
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
