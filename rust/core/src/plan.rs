//! The flat description of each part of a tokenizer that Python hands over: no defaults, no nesting, no legacy forms.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

/// All that happens to a text before the model sees its words.
#[derive(Debug, Clone, Deserialize)]
pub struct Splitter {
    pub added: Vec<AddedToken>,
    pub normalizers: Vec<Normalizer>,
    pub steps: Vec<Step>,
    #[serde(default)]
    pub matching: Matching,
}

/// How other formats match their added tokens.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Matching {
    /// Only a template's text becomes these.
    pub unmatched: HashSet<String>,
    /// These are matched in the normalized text as they are spelled.
    pub verbatim: HashSet<String>,
    /// The longest token is cut out first, wherever it stands, and only ASCII white space is swallowed.
    pub longest_first: bool,
    /// Tokens that have one id all match.
    pub shared_ids: bool,
}

#[derive(Debug, Clone, Deserialize)]
pub struct AddedToken {
    pub content: String,
    pub single_word: bool,
    pub lstrip: bool,
    pub rstrip: bool,
    pub normalized: bool,
    pub special: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    Literal(String),
    Regex(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Normalizer {
    Nfc,
    Nfd,
    Nfkc,
    Nfkd,
    Lowercase,
    StripAccents,
    Nmt,
    Bytes,
    BertClean,
    BertPadChinese,
    BertStripMarks,
    Precompiled { charsmap: String },
    Strip { left: bool, right: bool },
    Prepend { text: String },
    Replace { pattern: Pattern, content: String },
    SentencePiece(PieceNormalizer),
}

/// It leaves the escaping of spaces to a later step.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct PieceNormalizer {
    pub charsmap: String,
    pub symbols: Vec<String>,
    pub dummy_space: DummySpace,
    pub remove_extra_spaces: bool,
    pub escape_spaces: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DummySpace {
    None,
    Before,
    After,
}

/// One step of pre-tokenization. It either rewrites a piece or cuts it.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Step {
    /// Puts a space before a piece that starts with neither a space nor `unless`.
    Prefix {
        unless: char,
        only_first: bool,
    },
    SwapSpaces {
        to: char,
    },
    /// Spells each byte as a character of the byte-level alphabet.
    Bytes,
    Split {
        pattern: Pattern,
        behavior: Behavior,
        invert: bool,
    },
    Class {
        class: Class,
        behavior: Behavior,
    },
    /// Runs of word characters and runs of symbols, without white space.
    Words,
    Scripts,
    FixedLength {
        length: usize,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Whitespace,
    Punctuation,
    Digit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Behavior {
    Removed,
    Isolated,
    MergedWithPrevious,
    MergedWithNext,
    Contiguous,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Model {
    Bpe(Bpe),
    WordLevel { unk_token: String },
    WordPiece { unk_token: String, prefix: String, max_chars: usize },
    Unigram { unk_id: Option<usize>, byte_fallback: bool, exact_scores: bool },
    SentencePiece(PieceModel),
}

#[derive(Debug, Clone, Deserialize)]
pub struct PieceModel {
    pub algorithm: PieceAlgorithm,
    pub unk_token: String,
    pub unk_score: f32,
    pub byte_fallback: bool,
    pub reserved: Vec<String>,
    pub scores: HashMap<String, f32>,
    pub unused: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PieceAlgorithm {
    Unigram,
    Bpe,
    Word,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Bpe {
    pub unk_token: Option<String>,
    pub prefix: String,
    pub suffix: String,
    pub fuse_unk: bool,
    pub byte_fallback: bool,
    pub ignore_merges: bool,
    pub dropout: f32,
    /// Neighbouring merges have one rank if they make the same token, or tokens of one of these groups.
    pub equal_ranks: Option<Vec<Vec<String>>>,
}

/// The post-processor, worked out for every kind of row.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Templates {
    /// Indexed by `[is a pair][adds special tokens]`.
    pub kinds: [[Template; 2]; 2],
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Template {
    /// What truncation sets aside for the template's own tokens.
    pub reserved: usize,
    /// Indexed by `[first text's window is overflow][second text's is]`: the reference labels those differently.
    pub layouts: [[Layout; 2]; 2],
    /// Why rows of this kind cannot be made.
    pub fault: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Layout {
    pub pieces: Vec<Element>,
    pub padding_sequence_id: i32,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Element {
    pub content: Content,
    pub type_id: u32,
    pub sequence_id: i32,
    pub special: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Fixed { ids: Vec<u32>, tokens: Vec<String> },
    Text { second: bool, trims: Vec<Trim> },
}

/// One pass that takes white space out of offsets.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Trim {
    pub keep_prefix_space: bool,
    /// No template token stands before the text when this pass runs.
    pub leads: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Decoder {
    Join,
    ByteLevel,
    ByteFallback,
    Fuse,
    WordPiece { prefix: String, cleanup: bool },
    Metaspace { replacement: char, strip_first: bool },
    Suffix { suffix: String },
    Strip { content: char, start: usize, stop: usize },
    Replace { pattern: Pattern, content: String },
    Ctc { pad_token: String, delimiter: String, cleanup: bool },
}

/// How ids become text.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decoding {
    Steps(Vec<Decoder>),
    /// The steps run on each stretch between skipped tokens.
    RunsApart(Vec<Decoder>),
    SentencePiece(PieceDecoder),
}

#[derive(Debug, Clone, Deserialize)]
pub struct PieceDecoder {
    pub unk_token: String,
    pub unk_surface: String,
    pub byte_fallback: bool,
    pub strips: Strips,
    pub denormalizer: Option<PieceNormalizer>,
}

/// Which pieces lose a leading space.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strips {
    None,
    First,
    WhileEmpty,
}

/// Settings that change speed and never results.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Tuning {
    pub disabled: Vec<Accelerator>,
    /// The most entries that the word cache may hold.
    pub cache_entries: usize,
    /// The amount of text that is worth handing to another thread.
    pub task_bytes: usize,
}

impl Tuning {
    pub fn allows(&self, accelerator: Accelerator) -> bool {
        !self.disabled.contains(&accelerator)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Accelerator {
    Simd,
    CharMap,
    Patterns,
    ByteTable,
    Scanner,
    Cache,
    Lanes,
    Windows,
    Queue,
    Fragments,
    Superwords,
    Prose,
    Parts,
    Lengths,
    Sums,
    DecodeTable,
}
