//! Works out the rows of a result: which tokens each holds, in what template, and how wide it is.

use std::ops::Range;

use super::options::{Input, Options};
use super::truncate::{self, Windows, check_cells};
use crate::error::{Error, Result};
use crate::plan::{Content, Layout, Template, Templates};
use crate::runtime::memory;

pub(super) struct Row<'a> {
    pub layout: &'a Layout,
    /// The tokens of the first text and of the second.
    pub texts: [Range<usize>; 2],
    pub are_overflow: [bool; 2],
    pub sample: usize,
    pub len: usize,
}

pub(super) struct Rows<'a> {
    pub rows: Vec<Row<'a>>,
    /// Where each row starts in the flat output, padding included, and where the last ends.
    pub splits: Vec<usize>,
    /// The length that rows are padded to.
    pub width: usize,
}

impl Templates {
    pub(crate) fn get(&self, is_pair: bool, add_special_tokens: bool) -> Result<&Template> {
        let template = &self.kinds[usize::from(is_pair)][usize::from(add_special_tokens)];
        template.fault.as_ref().map_or(Ok(template), |fault| Err(Error::Encode(fault.clone())))
    }
}

impl Layout {
    pub(crate) fn len(&self, texts: [usize; 2]) -> usize {
        let len = |content: &Content| match content {
            Content::Fixed { ids, .. } => ids.len(),
            Content::Text { second, .. } => texts[usize::from(*second)],
        };
        self.pieces.iter().map(|piece| len(&piece.content)).sum()
    }

    fn texts(&self) -> impl Iterator<Item = usize> {
        self.pieces.iter().filter_map(|piece| {
            if let Content::Text { second, .. } = piece.content { Some(second.into()) } else { None }
        })
    }
}

impl<'a> Rows<'a> {
    /// `bounds` tells where the tokens of each of the input's texts start.
    pub fn new(templates: &'a Templates, input: &Input, bounds: &[usize], options: &Options) -> Result<Self> {
        let tokens_of = |texts: &Range<usize>| bounds[texts.start]..bounds[texts.end];
        let mut rows = memory::with_capacity(input.samples.len())?;
        let (mut longest, mut overflow_cells) = (0, 0usize);
        for (sample, texts) in input.samples.iter().enumerate() {
            let template = templates.get(texts.second.is_some(), options.add_special_tokens)?;
            let (first, second) = (tokens_of(&texts.first), texts.second.as_ref().map(tokens_of));
            let windows = match &options.truncation {
                Some(truncation) => truncate::windows(first, second, template.reserved, truncation)
                    .map_err(|error| error.in_row(sample))?,
                None => [Windows::whole(first), Windows::whole(second.unwrap_or_default())],
            };
            let row = |at: [usize; 2]| {
                let layout = &template.layouts[at[0].min(1)][at[1].min(1)];
                let texts = [windows[0].get(at[0]), windows[1].get(at[1])];
                let len = layout.len([texts[0].len(), texts[1].len()]);
                Row { len, layout, texts, are_overflow: at.map(|window| window > 0), sample }
            };
            let main = row([0, 0]);
            longest = longest.max(main.len);
            let width = main.len.max(1);
            memory::push(&mut rows, main)?;
            if windows.iter().any(|windows| windows.count > 1) {
                let (count, order) = overflow(&template.layouts[0][0], &windows);
                overflow_cells = overflow_cells.saturating_add(count.saturating_mul(width));
                check_cells(overflow_cells, "overflow")?;
                rows.try_reserve(count)?;
                rows.extend(order.map(row));
            }
        }
        let width = options.padding.as_ref().map_or(0, |padding| {
            padding
                .length
                .unwrap_or(longest)
                .checked_next_multiple_of(padding.multiple_of.max(1))
                .unwrap_or(usize::MAX)
        });
        check_cells(width.saturating_mul(rows.len()), "padding")?;
        let mut splits = Vec::new();
        splits.try_reserve(rows.len() + 1)?;
        splits.push(0);
        splits.extend(rows.iter().scan(0, |end, row| {
            *end += row.len.max(width);
            Some(*end)
        }));
        let width = if options.padding.is_none() && options.rectangular { longest } else { width };
        let rows = Self { rows, splits, width };
        rows.check(options).map(|()| rows)
    }

    fn check(&self, options: &Options) -> Result<()> {
        let odd_row = |is_odd: &dyn Fn(usize) -> bool| self.rows.iter().find(|row| is_odd(row.len));
        let width = self.width;
        let fault = match &options.padding {
            None if options.rectangular => odd_row(&|len| len != width).map(|row| {
                (row, format!("while another has {width}; pass padding=True, or use encode_batch for rows of unequal length"))
            }),
            Some(padding) if padding.id.is_none() && self.rows.iter().any(|row| row.len < width) => odd_row(&|len| len < width).map(|row| {
                (row, "and needs padding, but there is no pad token; pass pad_id=..., or load with pad_token=...".into())
            }),
            Some(_) if options.rectangular && self.rows.iter().any(|row| row.len.max(width) != self.splits[1]) => odd_row(&|len| len > width).map(|row| {
                (row, format!("more than the {width} that rows are padded to; pass truncation=True, or a larger max_length"))
            }),
            _ => None,
        };
        fault.map_or(Ok(()), |(row, advice)| {
            Err(Error::Encode(format!("it has {} tokens, {advice}", row.len)).in_row(row.sample))
        })
    }

    pub fn cells(&self) -> usize {
        self.splits[self.rows.len()]
    }

    /// Whether the rows are just all `tokens` tokens in order, with nothing added.
    pub fn are_bare(&self, tokens: usize) -> bool {
        let is_bare = |(row, start): (&Row, &usize)| {
            matches!(&row.layout.pieces[..], [only] if matches!(only.content, Content::Text { second: false, .. }))
                && row.texts[0].start == *start
        };
        self.cells() == tokens
            && self.rows.iter().map(|row| row.len).sum::<usize>() == tokens
            && self.rows.iter().zip(&self.splits).all(is_bare)
    }
}

/// The number and order of the overflow rows. The outer text is the one that comes first in the template.
fn overflow(layout: &Layout, windows: &[Windows; 2]) -> (usize, impl Iterator<Item = [usize; 2]> + use<>) {
    let outer = layout.texts().next().unwrap_or(0);
    let count = |text: usize| if layout.texts().any(|used| used == text) { windows[text].count } else { 1 };
    let (outers, inners) = (count(outer), count(1 - outer));
    let order = truncate::overflow_order(outers, inners);
    (outers.saturating_mul(inners) - 1, order.map(move |[a, b]| if outer == 0 { [a, b] } else { [b, a] }))
}
