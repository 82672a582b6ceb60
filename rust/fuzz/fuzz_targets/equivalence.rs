//! The accelerators against the plain engine.
#![no_main]

use tokenmill_fuzz::cases::{ACCELERATORS, Case, Choices};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut choices = Choices(bytes);
    let disabled = ACCELERATORS.get(choices.below(2 * ACCELERATORS.len())).copied();
    let case = Case::new(&mut choices);
    case.check(&case.engine(disabled.as_slice()));
});
