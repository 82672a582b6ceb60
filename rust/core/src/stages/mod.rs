//! The plain stages that come before the model, and the sink that takes its tokens.

pub(crate) mod added;
pub(crate) mod normalize;
pub(crate) mod pattern;
pub(crate) mod quota;
pub(crate) mod sink;
pub(crate) mod split;
