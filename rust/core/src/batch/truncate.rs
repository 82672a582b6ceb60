//! Truncation, which only picks ranges of tokens.

use std::ops::Range;

use super::options::{Strategy, Truncation};
use crate::error::{Error, Result};

const MAX_CELLS: usize = 1 << 31;

/// The windows of one text: the first is kept, and the others are its overflow.
#[derive(Clone)]
pub(super) struct Windows {
    tokens: Range<usize>,
    keep: usize,
    step: usize,
    left: bool,
    pub count: usize,
}

impl Windows {
    pub fn whole(tokens: Range<usize>) -> Self {
        Self { keep: tokens.len(), tokens, step: 0, left: false, count: 1 }
    }

    fn new(tokens: Range<usize>, keep: usize, truncation: &Truncation) -> Result<Self> {
        let Truncation { stride, left, overflow, .. } = *truncation;
        if keep >= tokens.len() {
            return Ok(Self::whole(tokens));
        }
        if keep > 0 && stride >= keep {
            return Err(Error::Encode(format!(
                "stride is {stride}, but must be below the {keep} tokens that max_length leaves for this text"
            )));
        }
        let step = keep.saturating_sub(stride);
        let further = if keep == 0 { 1 } else { (tokens.len() - keep).div_ceil(step) };
        Ok(Self { tokens, keep, step, left, count: 1 + if overflow { further } else { 0 } })
    }

    pub fn get(&self, index: usize) -> Range<usize> {
        let Range { start, end } = self.tokens;
        let skipped = index * self.step;
        match (self.keep, self.left) {
            // With no room at all, the whole text is one window of overflow.
            (0, _) if index > 0 => start..end,
            (keep, false) => start + skipped..end.min(start + skipped + keep),
            (keep, true) => (end - skipped).saturating_sub(keep).max(start)..end - skipped,
        }
    }
}

/// The windows of two texts, with so many each, that make the overflow rows. The reference's order is the
/// later windows of the outer text with every window of the other, and its own first window last.
pub(super) fn overflow_order(outers: usize, inners: usize) -> impl Iterator<Item = [usize; 2]> {
    (1..outers).chain([0]).flat_map(move |a| (usize::from(a == 0)..inners).map(move |b| [a, b]))
}

/// Truncates samples that are known only by their sizes: the tokens of the first text, of the second if
/// there is one, and of the template. Each row is its sample, and the start and end of what each text keeps.
pub fn cut(
    sizes: impl Iterator<Item = (usize, Option<usize>, usize)>,
    truncation: &Truncation,
) -> Result<Vec<[usize; 5]>> {
    let (mut rows, mut cells) = (Vec::new(), 0usize);
    for (sample, (first, second, reserved)) in sizes.enumerate() {
        let [a, b] = windows(0..first, second.map(|len| 0..len), reserved, truncation)
            .map_err(|error| error.in_row(sample))?;
        let count = a.count.saturating_mul(b.count);
        cells = cells.saturating_add((count - 1).saturating_mul(truncation.max_length.max(1)));
        check_cells(cells, "overflow")?;
        rows.try_reserve(count)?;
        rows.extend([[0, 0]].into_iter().chain(overflow_order(a.count, b.count)).map(|at| {
            let (first, second) = (a.get(at[0]), b.get(at[1]));
            [sample, first.start, first.end, second.start, second.end]
        }));
    }
    Ok(rows)
}

pub(super) fn check_cells(cells: usize, cause: &str) -> Result<()> {
    if cells > MAX_CELLS {
        return Err(Error::Encode(format!(
            "{cause} would need more than the limit of 2^31 cells; use smaller batches or rows"
        )));
    }
    Ok(())
}

/// `reserved` tokens of the maximum go to the template.
pub(super) fn windows(
    first: Range<usize>,
    second: Option<Range<usize>>,
    reserved: usize,
    truncation: &Truncation,
) -> Result<[Windows; 2]> {
    let max_length = truncation.max_length;
    let budget = max_length.checked_sub(reserved).ok_or_else(|| {
        Error::Encode(format!("max_length is {max_length}, but the special tokens alone take {reserved}"))
    })?;
    let is_pair = second.is_some();
    let second = second.unwrap_or_default();
    let (a, b) = (first.len(), second.len());
    let excess = (a + b).saturating_sub(budget);
    let shortened = |len: usize, which: &str| {
        let cause = || {
            format!("the {which} text is too short to be the only one truncated to max_length {max_length}")
        };
        len.checked_sub(excess).filter(|&left| left > 0).ok_or_else(|| Error::Encode(cause()))
    };
    let keep = match truncation.strategy {
        _ if budget == 0 => [0, 0],
        _ if excess == 0 => [a, b],
        Strategy::OnlyFirst => [shortened(a, "first")?, b],
        Strategy::OnlySecond if is_pair => [a, shortened(b, "second")?],
        Strategy::OnlySecond => {
            return Err(Error::Encode("truncation is 'only_second', but there is no second text".into()));
        }
        Strategy::LongestFirst => {
            // The shorter text keeps up to half. On a tie, the second counts as the longer.
            let shorter = a.min(b).min(budget / 2);
            if a > b { [budget - shorter, shorter] } else { [shorter, budget - shorter] }
        }
    };
    Ok([Windows::new(first, keep[0], truncation)?, Windows::new(second, keep[1], truncation)?])
}
