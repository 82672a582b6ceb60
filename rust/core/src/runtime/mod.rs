//! Threads, memory and vector instructions. Nothing here knows about text.

pub mod fork;
pub mod interrupt;
pub(crate) mod memo;
pub mod memory;
pub mod pages;
pub(crate) mod pool;
pub(crate) mod simd;
pub mod workers;

pub use simd::prefetch;
