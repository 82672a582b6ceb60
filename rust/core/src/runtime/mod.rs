//! Threads, memory and vector instructions. Nothing here knows about text.

pub mod fork;
pub(crate) mod memo;
pub(crate) mod pages;
pub(crate) mod pool;
pub(crate) mod simd;
pub(crate) mod workers;
