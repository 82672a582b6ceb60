//! Keeps special ids from coming out of text that only spells them.

use hashbrown::HashSet;

/// The ids of the special tokens that a model could give.
pub(crate) struct Reserved(HashSet<u32>);

impl Reserved {
    /// `None` if there are none.
    pub fn new(ids: HashSet<u32>) -> Option<Self> {
        (!ids.is_empty()).then_some(Self(ids))
    }

    #[inline]
    pub fn contains(&self, id: u32) -> bool {
        self.0.contains(&id)
    }
}

/// The tokens that a model must act as if it did not have.
#[derive(Clone, Copy)]
pub(crate) struct Hidden<'a>(pub Option<&'a Reserved>);

impl Hidden<'_> {
    pub const NONE: Self = Self(None);

    #[inline(always)]
    pub fn visible(self, id: Option<u32>) -> Option<u32> {
        id.filter(|&id| !self.0.is_some_and(|hidden| hidden.contains(id)))
    }
}
