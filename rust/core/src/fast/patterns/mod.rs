//! Faster engines for the patterns on which they agree with Oniguruma.

mod dialect;
pub(super) mod linear;
pub(super) mod lookahead;
