//! Input text in the forms in which callers hold it, so that each worker converts its own share.
#![allow(unsafe_code)]

use std::ops::Range;

use crate::error::{Error, Result};
use crate::runtime::simd::prefetch;

pub const MAX_TEXT_BYTES: usize = 1 << 30;

#[inline(always)]
pub(crate) fn ascii<const N: usize>(bytes: &[u8; N]) -> Option<&str> {
    // SAFETY: ASCII is UTF-8.
    (bytes.iter().fold(0, |all, byte| all | byte) < 0x80)
        .then(|| unsafe { std::str::from_utf8_unchecked(bytes) })
}

#[derive(Debug, Clone, Copy)]
pub enum Text<'a> {
    /// Should be UTF-8, and is checked.
    Utf8(&'a [u8]),
    Latin1(&'a [u8]),
    /// One code point in each unit, as Python stores text: surrogates do not pair up.
    Ucs2(&'a [u16]),
    Ucs4(&'a [u32]),
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self::Utf8(text.as_bytes())
    }
}

impl<'a> Text<'a> {
    /// The length in code units.
    pub fn units(self) -> usize {
        match self {
            Self::Utf8(units) | Self::Latin1(units) => units.len(),
            Self::Ucs2(units) => units.len(),
            Self::Ucs4(units) => units.len(),
        }
    }

    pub(crate) fn unit(self, at: usize) -> u32 {
        match self {
            Self::Utf8(units) | Self::Latin1(units) => units[at].into(),
            Self::Ucs2(units) => units[at].into(),
            Self::Ucs4(units) => units[at],
        }
    }

    /// A guess from a few units near the start.
    pub(crate) fn seems_ascii(self) -> bool {
        (0..self.units().min(512)).step_by(32).filter(|&at| self.unit(at) >= 0x80).count() <= 1
    }

    /// Starts fetching the beginning of `range`. The CPU follows on by itself.
    #[inline]
    pub(crate) fn prefetch(self, range: Range<usize>) {
        let bytes: &[u8] = match self {
            Self::Utf8(units) | Self::Latin1(units) => &units[range],
            Self::Ucs2(units) => bytemuck::cast_slice(&units[range]),
            Self::Ucs4(units) => bytemuck::cast_slice(&units[range]),
        };
        bytes.iter().step_by(64).take(32).for_each(|byte| prefetch(byte));
    }

    /// The characters from the unit `at` on, up to the first fault.
    pub(crate) fn chars_from(self, mut at: usize) -> impl Iterator<Item = char> {
        std::iter::from_fn(move || {
            let (c, len) = self.char_at(at)?;
            at += len;
            Some(c)
        })
    }

    /// The characters before the unit `at`, backwards, up to the first fault.
    pub(crate) fn chars_before(self, mut at: usize) -> impl Iterator<Item = char> {
        std::iter::from_fn(move || {
            let (c, len) =
                (1..=at.min(4)).find_map(|back| self.char_at(at - back).filter(|&(_, len)| len == back))?;
            at -= len;
            Some(c)
        })
    }

    fn char_at(self, at: usize) -> Option<(char, usize)> {
        match self {
            _ if at >= self.units() => None,
            Self::Utf8(bytes) => bytes[at..bytes.len().min(at + 4)]
                .utf8_chunks()
                .next()?
                .valid()
                .chars()
                .next()
                .map(|c| (c, c.len_utf8())),
            _ => char::from_u32(self.unit(at)).map(|c| (c, 1)),
        }
    }

    pub(crate) fn check_size(self) -> Result<()> {
        let utf8_len = |code: u32| char::from_u32(code).map_or(3, char::len_utf8);
        let too_long = match self {
            _ if self.units() <= MAX_TEXT_BYTES / 4 => false,
            _ if self.units() > MAX_TEXT_BYTES => true,
            Self::Utf8(_) => false,
            _ => (0..self.units()).map(|at| utf8_len(self.unit(at))).sum::<usize>() > MAX_TEXT_BYTES,
        };
        if too_long {
            return Err(Error::Encode("the text is over the limit of 1 GiB; split it into documents".into()));
        }
        Ok(())
    }

    /// Checks that `range` is valid text without converting it.
    pub(crate) fn check(self, range: Range<usize>) -> Result<()> {
        let start = range.start;
        match self {
            Self::Utf8(units) => checked_utf8(&units[range], start).map(drop),
            Self::Latin1(_) => Ok(()),
            Self::Ucs2(units) => check_code_points(&units[range], start, |unit| unit & 0xF800 == 0xD800),
            Self::Ucs4(units) => {
                check_code_points(&units[range], start, |unit| char::from_u32(unit).is_none())
            }
        }
    }

    /// The units in `range` as UTF-8, converted into `buffer` if need be.
    #[inline]
    pub fn utf8<'b>(self, range: Range<usize>, buffer: &'b mut Vec<u8>) -> Result<&'b str>
    where
        'a: 'b,
    {
        match self {
            Self::Utf8(units) => checked_utf8(&units[range.clone()], range.start),
            Self::Latin1(units) if units[range.clone()].is_ascii() => {
                // SAFETY: ASCII is UTF-8.
                Ok(unsafe { std::str::from_utf8_unchecked(&units[range]) })
            }
            // SAFETY: Latin-1 takes at most two bytes for each unit.
            Self::Latin1(units) => unsafe {
                convert(&units[range], 2, simdutf::convert_latin1_to_utf8, buffer)
            },
            Self::Ucs2(units) => {
                self.check(range.clone())?;
                // SAFETY: without surrogates, which was just checked, a unit takes at most three bytes.
                unsafe { convert(&units[range], 3, simdutf::convert_utf16_to_utf8, buffer) }
            }
            Self::Ucs4(units) => {
                self.check(range.clone())?;
                // SAFETY: the units were just checked to be characters, which take at most four bytes.
                unsafe { convert(&units[range], 4, simdutf::convert_utf32_to_utf8, buffer) }
            }
        }
    }
}

/// # Safety
/// `simdutf` must turn `units` into valid UTF-8, of at most `growth` bytes for each.
unsafe fn convert<'b, U>(
    units: &[U],
    growth: usize,
    simdutf: unsafe fn(*const U, usize, *mut u8) -> usize,
    buffer: &'b mut Vec<u8>,
) -> Result<&'b str> {
    buffer.clear();
    buffer.try_reserve(units.len() * growth + 64)?;
    // SAFETY: the buffer has room for the longest result, and the converter returns how many bytes of
    // valid UTF-8 it wrote.
    unsafe {
        let written = simdutf(units.as_ptr(), units.len(), buffer.as_mut_ptr());
        buffer.set_len(written);
        Ok(std::str::from_utf8_unchecked(buffer))
    }
}

fn checked_utf8(bytes: &[u8], start: usize) -> Result<&str> {
    simdutf8::compat::from_utf8(bytes)
        .map_err(|error| Error::Encode(format!("invalid UTF-8 at byte {}", start + error.valid_up_to())))
}

fn check_code_points<U: Copy + Into<u32>>(
    units: &[U],
    start: usize,
    is_bad: impl Fn(U) -> bool,
) -> Result<()> {
    // Without an early exit, the common case compiles to vector code.
    if !units.iter().fold(false, |found, &unit| found | is_bad(unit)) {
        return Ok(());
    }
    let at = units.iter().position(|&unit| is_bad(unit)).unwrap_or(0);
    Err(Error::Encode(format!("lone surrogate U+{:04X} at position {}", units[at].into(), start + at)))
}
