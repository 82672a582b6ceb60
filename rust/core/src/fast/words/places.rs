//! Tokens with their places, as cells that the word cache can hold: two for each token.
//!
//! The first is the id. The second packs the token's span within its piece, how many words end with it,
//! and whether it is the piece's last.

use std::ops::Range;

use crate::error::Result;
use crate::stages::sink::{Mark, Place, Sink};
use crate::text::span::{Bounds, Span};

const SPAN_BITS: u32 = 12;
const SPAN_MASK: u32 = (1 << SPAN_BITS) - 1;
const WORDS_SHIFT: u32 = 2 * SPAN_BITS;
const MOST_WORDS: u32 = 63;
const LAST: u32 = 1 << 30;
const UNPACKABLE: u32 = 1 << 31;
const ENDS_A_WORD: u32 = LAST | 1 << WORDS_SHIFT;

pub(super) const LONGEST_PIECE: usize = SPAN_MASK as usize;
/// The cells of a piece that has more to it than cells can say. The plain engine must encode it each time.
pub(super) const PLAIN: [u32; 2] = [0, UNPACKABLE | LAST];

/// Appends the tokens of a piece that is one word.
#[inline(always)]
pub(super) fn pack_word(tokens: impl Iterator<Item = (u32, Span)>, out: &mut Vec<u32>) {
    tokens.for_each(|(id, span)| out.extend([id, span.start | span.end << SPAN_BITS]));
    out.last_mut().into_iter().for_each(|last| *last |= ENDS_A_WORD);
}

/// Moves the tokens of one piece from the sink to `out`.
pub(super) fn take_cells(sink: &mut Sink, mark: Mark, out: &mut Vec<u32>) -> Result<()> {
    out.try_reserve(2 * (sink.ids.len() - mark.tokens))?;
    if sink.tracked {
        pack(sink, mark, out);
    } else {
        out.extend_from_slice(&sink.ids[mark.tokens..]);
    }
    sink.rewind(mark);
    Ok(())
}

/// Appends the sink's tokens since `mark`, which are those of one piece.
fn pack(sink: &Sink, mark: Mark, out: &mut Vec<u32>) {
    let places = &sink.places[mark.tokens..];
    let fits = |place: &Place| place.span.start.max(place.span.end) <= SPAN_MASK;
    if !sink.is_ordinary_since(mark)
        || places.first().is_none_or(|first| first.word != mark.word)
        || sink.word - mark.word > MOST_WORDS
        || !places.iter().all(fits)
    {
        return out.extend(PLAIN);
    }
    let next_words = places[1..].iter().map(|place| place.word).chain([sink.word]);
    for ((&id, Place { span, word }), next) in sink.ids[mark.tokens..].iter().zip(places).zip(next_words) {
        out.extend([id, span.start | span.end << SPAN_BITS | (next - word) << WORDS_SHIFT]);
    }
    out.last_mut().into_iter().for_each(|last| *last |= LAST);
}

/// Appends the cells of a word, from those of its fragments. `starts` tells where each of these is in the word.
pub(super) fn join(fragments: [&[u32]; 2], mut starts: impl Iterator<Item = u32>, out: &mut Vec<u32>) {
    let [head, rest] = fragments.map(|cells| cells.as_chunks().0);
    if head.contains(&PLAIN) || rest.contains(&PLAIN) {
        return out.extend(PLAIN);
    }
    let mut start = starts.next().unwrap_or(0);
    let shifted = head.iter().chain(rest).map(|&[id, packed]| {
        let span = span_of(packed).shifted(start as usize);
        if packed & LAST != 0 {
            start = starts.next().unwrap_or(0);
        }
        (id, span)
    });
    pack_word(shifted, out);
}

/// Pushes the tokens of `pieces`. Words are not counted if the pieces are parts of one.
#[inline]
pub(super) fn unpack(
    cells: &[u32],
    pieces: Bounds,
    are_words: bool,
    sink: &mut Sink,
    mut encode_plainly: impl FnMut(Range<usize>, &mut Sink) -> Result<()>,
) -> Result<()> {
    let words_mask = if are_words { MOST_WORDS } else { 0 };
    let (mut piece, mut word) = (0, sink.word);
    for tokens in cells.as_chunks().0.split_inclusive(|&[_, packed]| packed & UNPACKABLE != 0) {
        let (tokens, ends_plain) = tokens.strip_suffix(&[PLAIN]).map_or((tokens, false), |rest| (rest, true));
        sink.reserve(tokens.len())?;
        sink.ids.extend(tokens.iter().map(|&[id, _]| id));
        sink.places.extend(tokens.iter().map(|&[_, packed]| {
            let place = Place { span: span_of(packed).shifted(pieces.starts[piece] as usize), word };
            word += packed >> WORDS_SHIFT & words_mask;
            piece += usize::from(packed & LAST != 0);
            place
        }));
        sink.word = word;
        if ends_plain {
            encode_plainly(pieces.get(piece), sink)?;
            (piece, word) = (piece + 1, if are_words { sink.word } else { word });
            sink.word = word;
        }
    }
    Ok(())
}

/// Where each token of a piece ends.
pub(super) fn ends(cells: &[u32]) -> impl Iterator<Item = u32> {
    cells.as_chunks().0.iter().map(|&[_, packed]| span_of(packed).end)
}

#[inline(always)]
fn span_of(packed: u32) -> Span {
    Span { start: packed & SPAN_MASK, end: packed >> SPAN_BITS & SPAN_MASK }
}
