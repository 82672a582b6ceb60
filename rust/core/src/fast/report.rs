//! Which accelerators a tokenizer got, and why it missed the others.

use crate::plan::{Accelerator, Tuning};
use crate::runtime::simd::Level;

#[derive(Debug, Clone)]
pub struct Verdict {
    pub accelerator: Accelerator,
    pub active: bool,
    /// What it does here, or why it is off.
    pub detail: String,
}

pub(crate) struct Report<'a> {
    tuning: &'a Tuning,
    pub verdicts: Vec<Verdict>,
}

impl<'a> Report<'a> {
    pub fn new(tuning: &'a Tuning) -> Self {
        Self { tuning, verdicts: Vec::new() }
    }

    pub fn allows(&self, accelerator: Accelerator) -> bool {
        self.tuning.allows(accelerator)
    }

    pub fn level(&self) -> Level {
        Level::detect(self.allows(Accelerator::Simd))
    }

    /// Builds an accelerator unless it is switched off. `build` describes it, or says why it does not apply.
    pub fn attempt<T>(
        &mut self,
        accelerator: Accelerator,
        build: impl FnOnce() -> Result<(T, String), &'static str>,
    ) -> Option<T> {
        let outcome = if self.allows(accelerator) { build() } else { Err("switched off") };
        let (built, detail) =
            outcome.map_or_else(|reason| (None, reason.into()), |(built, detail)| (Some(built), detail));
        self.verdicts.push(Verdict { accelerator, active: built.is_some(), detail });
        built
    }
}
