//! Every accelerator against the plain engine, with tiny caches and several thread counts.

mod cases;

use std::cell::Cell;

use cases::{ACCELERATORS, Case, Choices};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// `disabled` gives the accelerators to switch off. Also fails if `subject` is seldom on.
fn holds(subject: &str, disabled: &[&str]) {
    let cases = std::env::var("PROPTEST_CASES").map_or(300, |count| count.parse().unwrap());
    let seed = RngSeed::Fixed(subject.bytes().map(u64::from).sum::<u64>() + disabled.len() as u64);
    let config = Config { cases, rng_seed: seed, failure_persistence: None, ..Config::default() };
    let active = Cell::new(0);
    let property = |bytes: Vec<u8>| {
        let case = Case::new(&mut Choices(&bytes));
        let engine = case.engine(disabled);
        let is_on =
            engine.verdicts().iter().any(|it| it.active && serde_json::json!(it.accelerator) == subject);
        active.set(active.get() + u32::from(is_on));
        case.check(&engine);
        Ok(())
    };
    TestRunner::new(config).run(&prop::collection::vec(any::<u8>(), 0..3000), property).unwrap();
    // Five in each full hundred: the few cases that valgrind has time for may all miss.
    assert!(active.get() >= cases / 100 * 5, "{subject} was on in only {} cases", active.get());
}

/// With all the others, and with only those that it builds on.
fn check(subject: &str, needs: &[&str]) {
    holds(subject, &[]);
    let others: Vec<_> =
        ACCELERATORS.into_iter().filter(|name| *name != subject && !needs.contains(name)).collect();
    holds(subject, &others);
}

macro_rules! accelerators {
    ($($name:ident: $needs:expr),* $(,)?) => {
        $(#[test] fn $name() { check(stringify!($name), &$needs); })*
    };
}

accelerators! {
    char_map: [], patterns: [], byte_table: ["patterns"], scanner: [], cache: [], lanes: [], queue: [],
    windows: ["lanes"], superwords: ["lanes", "windows", "fragments"], prose: ["scanner", "lanes", "fragments"],
    fragments: [], parts: ["scanner", "fragments"], lengths: [], sums: [], decode_table: [],
}
