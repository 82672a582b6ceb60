//! Turns a text's tokens from the engine's terms into the caller's: characters, and spelled tokens.

use std::ops::Range;

use super::tokens::{Margins, Mode, Tokens};
use crate::error::Result;
use crate::model::vocab::Vocab;
use crate::runtime::memory;
use crate::stages::sink::{Mark, Sink};
use crate::text::span::Span;
use crate::text::unicode::is_continuation;

/// Ranges of characters, in order, as ranges of bytes.
#[inline]
pub(super) fn byte_ranges(text: &str, ranges: &[Span]) -> Result<Vec<Span>> {
    if ranges.is_empty() {
        return Ok(Vec::new());
    }
    let starts = memory::collect(text.char_indices().map(|(at, _)| at as u32))?;
    let byte = |char: u32| starts.get(char as usize).copied().unwrap_or(text.len() as u32);
    let ranges = ranges.iter().filter(|range| range.start < range.end);
    memory::collect(ranges.map(|range| Span { start: byte(range.start), end: byte(range.end) }))
}

/// A span that starts or ends inside a character covers all of it.
pub(super) fn to_characters(text: &str, mark: Mark, sink: &mut Sink, counts: &mut Vec<u32>) -> Result<()> {
    let len = text.len() as u32;
    let is_ascii = text.is_ascii();
    counts.clear();
    if !is_ascii {
        counts.try_reserve(text.len() + 1)?;
        counts.push(0);
        let mut count = 0;
        counts.extend(text.bytes().map(|byte| {
            count += u32::from(!is_continuation(byte));
            count
        }));
    }
    // The number of characters that begin before a byte.
    let begun = |byte: u32| if is_ascii { byte } else { counts[byte as usize] };
    let convert =
        |span: Span| Span { start: begun((span.start + 1).min(len)).saturating_sub(1), end: begun(span.end) };
    for place in &mut sink.places[mark.tokens..] {
        if place.span.is_pinned() {
            // The reference converts these as well as it can, and its guesses are kept.
            let Span { start, end } = place.span.unpinned();
            place.span = match (start < len, end.saturating_sub(len)) {
                (false, _) => Span { start, end },
                (true, _) if end < len => Span { start: begun(start + 1) - 1, end: begun(end + 1) - 1 },
                (true, 0) => convert(Span { start, end }),
                (true, _) => Span { start: begun(start + 1) - 1, end: begun(start + 1) + 1 },
            };
        } else if !is_ascii {
            place.span = convert(place.span);
        }
    }
    sink.unknowns.iter_mut().for_each(|unknown| unknown.span = convert(unknown.span));
    Ok(())
}

/// Adds the margins and strings of the tokens since `mark`, if they are wanted.
pub(super) fn spell(vocab: &Vocab, mark: Mark, sink: &Sink, mode: Mode, out: &mut Tokens) -> Result<()> {
    if !sink.spelled {
        return Ok(());
    }
    let spellings = &sink.spellings;
    let mut spelled = spellings.tokens.iter().peekable();
    // The last spelling that was blank throughout, whose suffixes need no second count.
    let mut blank: Option<(Range<usize>, u32)> = None;
    out.margins.try_reserve(if mode.margins { sink.ids.len() - mark.tokens } else { 0 })?;
    for (index, &id) in sink.ids.iter().enumerate().skip(mark.tokens) {
        let range = spelled.next_if(|(token, _)| *token == index).map(|(_, range)| range.clone());
        let token =
            range.clone().map_or_else(|| vocab.token(id).unwrap_or_default(), |range| &spellings.text[range]);
        if mode.strings {
            memory::push(&mut out.strings, memory::string(token)?)?;
        }
        if mode.margins {
            let margins = match (blank.take(), &range) {
                (Some((last, chars)), Some(range)) if last.end == range.end => {
                    let chars = chars - spellings.text[last.start..range.start].chars().count() as u32;
                    blank = Some((range.clone(), chars));
                    Margins { leading: chars, trailing: chars }
                }
                _ => {
                    let margins = Margins::of(token);
                    blank = range
                        .filter(|_| margins.leading as usize == token.chars().count())
                        .map(|range| (range, margins.leading));
                    margins
                }
            };
            out.margins.push(margins);
        }
    }
    Ok(())
}
