//! The decoders. Each turns a list of tokens into another.

use std::borrow::Cow;

use crate::error::Result;
use crate::plan::{Decoder, Pattern};
use crate::runtime::memory;
use crate::stages::pattern::{Compile, Matcher};
use crate::text::unicode::byte_alphabet;

/// Applied in order to each token on its own.
const CLEANUPS: [(&str, &str); 11] = [
    (" .", "."),
    (" ?", "?"),
    (" !", "!"),
    (" ,", ","),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    (" 's", "'s"),
    (" 've", "'ve"),
    (" 're", "'re"),
];

pub(super) enum DecodeStep {
    Edit(Edit),
    ByteLevel,
    ByteFallback,
    Fuse,
    Ctc(Ctc),
}

/// A decoder that changes each token by itself.
pub(super) enum Edit {
    Join,
    WordPiece { prefix: String, cleanup: bool },
    Metaspace { replacement: char, strip_first: bool },
    Suffix(String),
    Strip { content: char, start: usize, stop: usize },
    Replace { matcher: Box<dyn Matcher>, pattern: Pattern, content: String },
}

pub(super) struct Ctc {
    pad_token: String,
    delimiter: String,
    cleanup: bool,
}

/// Where a token stands in its list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Position {
    pub first: bool,
    pub last: bool,
}

impl DecodeStep {
    pub fn compile(decoder: &Decoder, compile: Compile) -> Result<Self> {
        Ok(match decoder.clone() {
            Decoder::ByteLevel => Self::ByteLevel,
            Decoder::ByteFallback => Self::ByteFallback,
            Decoder::Fuse => Self::Fuse,
            Decoder::Ctc { pad_token, delimiter, cleanup } => {
                Self::Ctc(Ctc { pad_token, delimiter, cleanup })
            }
            Decoder::Join => Self::Edit(Edit::Join),
            Decoder::WordPiece { prefix, cleanup } => Self::Edit(Edit::WordPiece { prefix, cleanup }),
            Decoder::Metaspace { replacement, strip_first } => {
                Self::Edit(Edit::Metaspace { replacement, strip_first })
            }
            Decoder::Suffix { suffix } => Self::Edit(Edit::Suffix(suffix)),
            Decoder::Strip { content, start, stop } => Self::Edit(Edit::Strip { content, start, stop }),
            Decoder::Replace { pattern, content } => {
                Self::Edit(Edit::Replace { matcher: compile(&pattern)?, pattern, content })
            }
        })
    }

    pub fn apply(&self, mut tokens: Vec<String>) -> Result<Vec<String>> {
        Ok(match self {
            Self::Edit(edit) => {
                let count = tokens.len();
                for (at, token) in tokens.iter_mut().enumerate() {
                    *token =
                        edit.apply(token, Position { first: at == 0, last: at + 1 == count })?.into_owned();
                }
                tokens
            }
            Self::ByteLevel => {
                let mut bytes = Vec::new();
                tokens.iter().for_each(|token| append_byte_level(token, &mut bytes));
                vec![String::from_utf8_lossy(&bytes).into_owned()]
            }
            Self::ByteFallback => {
                let runs = tokens.chunk_by(|a, b| fallback_byte(a).is_some() && fallback_byte(b).is_some());
                runs.flat_map(|run| match run.iter().map(|token| fallback_byte(token)).collect() {
                    Some(bytes) => fallback_tokens(bytes),
                    None => run.to_vec(),
                })
                .collect()
            }
            Self::Fuse => vec![tokens.concat()],
            Self::Ctc(ctc) => {
                tokens.dedup();
                tokens.iter().map(|token| ctc.clean(token)).filter(|token| !token.is_empty()).collect()
            }
        })
    }
}

impl Edit {
    pub fn apply<'a>(&self, token: &'a str, position: Position) -> Result<Cow<'a, str>> {
        Ok(match self {
            Self::Join if position.first => token.into(),
            Self::Join => [" ", token].concat().into(),
            Self::WordPiece { prefix, cleanup } => {
                let joined = if position.first {
                    token.into()
                } else {
                    token.strip_prefix(prefix).map_or_else(|| [" ", token].concat().into(), Cow::from)
                };
                if *cleanup { clean_up(joined) } else { joined }
            }
            Self::Metaspace { replacement, strip_first } => {
                token.replace(*replacement, if position.first && *strip_first { "" } else { " " }).into()
            }
            Self::Suffix(suffix) => token.replace(suffix, if position.last { "" } else { " " }).into(),
            &Self::Strip { content, start, stop } => {
                let bytes = |count: usize| count * content.len_utf8();
                let rest = &token[bytes(token.chars().take(start).take_while(|&c| c == content).count())..];
                rest[..rest.len()
                    - bytes(rest.chars().rev().take(stop).take_while(|&c| c == content).count())]
                    .into()
            }
            Self::Replace { matcher, content, .. } => {
                let (mut out, mut copied, mut room) = (String::new(), None, Ok(()));
                matcher.find_all(token, &mut |start, end| {
                    let kept = &token[copied.replace(end).unwrap_or(0)..start];
                    room = room
                        .clone()
                        .and_then(|()| out.try_reserve(kept.len() + content.len()))
                        .map(|()| out.extend([kept, content]));
                })?;
                room?;
                copied.map_or(token.into(), |end| (out + &token[end..]).into())
            }
        })
    }
}

impl Ctc {
    pub fn clean(&self, token: &str) -> String {
        let token = token.replace(&self.pad_token, "");
        if self.cleanup { clean_up(token.into()).replace(&self.delimiter, " ") } else { token }
    }
}

fn clean_up(token: Cow<str>) -> Cow<str> {
    CLEANUPS.iter().fold(
        token,
        |token, (from, to)| if token.contains(from) { token.replace(from, to).into() } else { token },
    )
}

/// A token with any character outside the byte alphabet is taken as it is.
pub(super) fn append_byte_level(token: &str, bytes: &mut Vec<u8>) {
    if !byte_alphabet::append_bytes(token, bytes) {
        bytes.extend_from_slice(token.as_bytes());
    }
}

pub(super) fn fallback_byte(token: &str) -> Option<u8> {
    u8::from_str_radix(token.strip_prefix("<0x")?.strip_suffix('>').filter(|digits| digits.len() == 2)?, 16)
        .ok()
}

/// One bad byte spoils its whole run.
pub(super) fn fallback_tokens(run: Vec<u8>) -> Vec<String> {
    String::from_utf8(run)
        .map_or_else(|bad| vec![char::REPLACEMENT_CHARACTER.into(); bad.as_bytes().len()], |text| vec![text])
}

/// The text that the steps make of `tokens`.
pub(super) fn run(steps: &[DecodeStep], tokens: Vec<String>) -> Result<String> {
    let apply = |tokens: Vec<String>, step: &DecodeStep| {
        memory::ensure(tokens.iter().map(|token| 64 + 4 * token.len()).sum())?;
        step.apply(tokens)
    };
    let tokens = steps.iter().try_fold(tokens, apply)?;
    memory::ensure(tokens.iter().map(String::len).sum()).map(|()| tokens.concat())
}
