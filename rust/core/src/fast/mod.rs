//! Accelerators. Each gives the plain engine's results, under a condition that is checked at load.

mod byte_table;
mod char_map;
mod inert;
mod lengths;
mod parts;
pub(crate) mod patterns;
mod report;
mod run_cuts;
pub(crate) mod scan;
pub(crate) mod words;

pub(crate) use byte_table::ByteTable;
pub(crate) use char_map::fuse_normalizers;
pub(crate) use lengths::Lengths;
pub(crate) use parts::Parts;
pub(crate) use report::Report;
pub use report::Verdict;
