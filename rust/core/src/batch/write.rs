//! Writes template, tokens and padding straight into the output arrays.

use std::ops::Range;

use bytemuck::Pod;

use super::options::{Column, Padding};
use super::rows::{Row, Rows};
use super::tokens::{Margins, Tokens};
use crate::error::Result;
use crate::plan::{Content, Element, Trim};
use crate::runtime::{memory, workers};
use crate::text::span::Span;

const CELLS_PER_TASK: usize = 1 << 16;
const CELLS_PER_THREAD: usize = 1 << 18;
/// Up to this width, one pass of padding over all rows costs less than a short loop for each.
const NARROW: usize = 128;

pub(super) trait Cell: Pod + From<u32> + Send {
    /// In 32 bits, negative values are meant to be read as signed.
    fn signed(value: i32) -> Self;
}

impl Cell for u32 {
    fn signed(value: i32) -> Self {
        value as u32
    }
}

impl Cell for i64 {
    fn signed(value: i32) -> Self {
        value.into()
    }
}

pub(super) struct Writer<'a> {
    pub rows: &'a Rows<'a>,
    pub tokens: &'a Tokens,
    pub padding: Option<&'a Padding>,
    pub threads: usize,
}

impl Writer<'_> {
    pub fn fill<T: Cell>(&self, column: Column, mut out: &mut [T]) -> Result<()> {
        let Rows { rows, splits, .. } = self.rows;
        let threads = self.threads.min(out.len() / CELLS_PER_THREAD);
        let mut next = 0;
        let tasks = std::iter::from_fn(move || {
            let start = next;
            next = splits.partition_point(|&split| split < splits[start] + CELLS_PER_TASK).min(rows.len());
            (start < next)
                .then_some(start..next)
                .zip(out.split_off_mut(..(splits[next] - splits[start]) * column.depth()))
        });
        workers::for_each(threads, tasks, |(range, mut out)| {
            let is_padded = (1..=NARROW).contains(&self.rows.width) && column != Column::SequenceIds;
            if is_padded {
                self.pad(column, &rows[range.start], out);
            }
            for at in range {
                let (cells, rest) = out.split_at_mut((splits[at + 1] - splits[at]) * column.depth());
                self.fill_row(column, &rows[at], cells, is_padded);
                out = rest;
            }
            Ok(())
        })
    }

    #[inline]
    fn pad<T: Cell>(&self, column: Column, row: &Row, pads: &mut [T]) {
        if let Some(padding) = self.padding {
            pads.fill(match column {
                Column::InputIds => padding.id.unwrap_or(0).into(),
                Column::TokenTypeIds => padding.type_id.into(),
                Column::AttentionMask | Column::OffsetMapping => 0.into(),
                Column::SpecialTokensMask => 1.into(),
                Column::WordIds => T::signed(-1),
                Column::SequenceIds => T::signed(row.layout.padding_sequence_id),
            });
        }
    }

    fn fill_row<T: Cell>(&self, column: Column, row: &Row, cells: &mut [T], is_padded: bool) {
        let used = row.len * column.depth();
        let pads_left = self.padding.is_some_and(|padding| padding.left);
        let (head, tail) = cells.split_at_mut(if pads_left { cells.len() - used } else { used });
        let (mut cells, pads) = if pads_left { (tail, head) } else { (head, tail) };
        if !is_padded {
            self.pad(column, row, pads);
        }
        for piece in &row.layout.pieces {
            let tokens = match &piece.content {
                Content::Fixed { ids, .. } => 0..ids.len(),
                Content::Text { second, .. } => row.texts[usize::from(*second)].clone(),
            };
            let (out, rest) = cells.split_at_mut(tokens.len() * column.depth());
            self.fill_piece(column, piece, tokens, out);
            cells = rest;
        }
    }

    #[inline]
    fn fill_piece<T: Cell>(&self, column: Column, piece: &Element, tokens: Range<usize>, out: &mut [T]) {
        let copy =
            |out: &mut [T], ids: &[u32]| out.iter_mut().zip(ids).for_each(|(cell, &id)| *cell = id.into());
        match (column, &piece.content) {
            (Column::InputIds, Content::Fixed { ids, .. }) => copy(out, ids),
            (Column::InputIds, Content::Text { .. }) => copy(out, &self.tokens.ids[tokens]),
            (Column::TokenTypeIds, _) => out.fill(piece.type_id.into()),
            (Column::AttentionMask, _) => out.fill(1.into()),
            (Column::SpecialTokensMask, _) => out.fill(u32::from(piece.special).into()),
            (Column::SequenceIds, _) => out.fill(T::signed(piece.sequence_id)),
            (Column::WordIds, Content::Fixed { .. }) => out.fill(T::signed(-1)),
            (Column::WordIds, Content::Text { .. }) => {
                out.iter_mut()
                    .zip(&self.tokens.places[tokens])
                    .for_each(|(cell, place)| *cell = place.word.into());
            }
            (Column::OffsetMapping, Content::Fixed { .. }) => out.fill(0.into()),
            (Column::OffsetMapping, Content::Text { trims, .. }) => {
                let places = self.tokens.places[tokens.clone()].iter().enumerate();
                for (cells, (index, place)) in out.as_chunks_mut().0.iter_mut().zip(places) {
                    let span = trims.iter().fold(place.span, |span, &pass| {
                        trim(span, self.tokens.margins[tokens.start + index], pass, index)
                    });
                    *cells = [span.start.into(), span.end.into()];
                }
            }
        }
    }

    /// The text of every cell.
    pub fn strings(&self) -> Result<Vec<String>> {
        let mut strings = memory::with_capacity(self.rows.cells())?;
        for row in &self.rows.rows {
            let start = strings.len();
            let tokens = row.layout.pieces.iter().flat_map(|piece| match &piece.content {
                Content::Fixed { tokens, .. } => tokens,
                Content::Text { second, .. } => &self.tokens.strings[row.texts[usize::from(*second)].clone()],
            });
            let pads = self.rows.width.saturating_sub(row.len);
            let padding = self.padding.iter().flat_map(|padding| std::iter::repeat_n(&padding.token, pads));
            for token in tokens.chain(padding) {
                strings.push(memory::string(token)?);
            }
            strings[start..].rotate_right(if self.padding.is_some_and(|padding| padding.left) {
                pads
            } else {
                0
            });
        }
        Ok(strings)
    }
}

/// `index` is the token's place in its window.
fn trim(span: Span, margins: Margins, pass: Trim, index: usize) -> Span {
    let is_first = (index == 0 && pass.leads) || span.start == 0;
    let is_prefix_space = is_first && pass.keep_prefix_space && margins.leading == 1;
    let start = if is_prefix_space || margins.leading == 0 {
        span.start
    } else {
        (span.start + margins.leading).min(span.end)
    };
    let end = span
        .end
        .checked_sub(margins.trailing)
        .filter(|_| margins.trailing > 0)
        .map_or(span.end, |end| end.max(start));
    Span { start, end }
}
