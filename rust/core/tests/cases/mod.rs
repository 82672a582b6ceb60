//! Turns any bytes into a tokenizer, texts and a call. The property tests and the fuzzers share it.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use tokenmill_core::{Cells, Decoder, Engine, Input, Model, Options, Run, Splitter, Tables, Text, plan};

pub const ACCELERATORS: [&str; 16] = [
    "simd",
    "char_map",
    "patterns",
    "byte_table",
    "scanner",
    "cache",
    "lanes",
    "windows",
    "queue",
    "fragments",
    "superwords",
    "prose",
    "parts",
    "lengths",
    "sums",
    "decode_table",
];

const FRAGMENTS: &str = "a|b|c|ab|the|A|B|HTTP|1|23|4567| | | |  |\n|\n\n|\r\n|\t|\u{b}|\0|\u{a0}|\u{3000}|'|'s|'LL|'re|'ſ\
    |.|,|/|--|>|<x>|▁|é|e\u{301}|\u{323}|ß|İ|ǅ|ʰ|ﬁ|²|٣|да|Я|中|文|の|。|한|\u{1161}|न|\u{93e}|😀|\u{200d}|・|\u{3040}|\u{f0000}|$|中文の|の。中文|ab ca|ab\ncb";
const DEEPSEEK: [&str; 3] = [
    r"\p{N}{1,3}",
    "[一-龥぀-ゟ゠-ヿ]+",
    r##"[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"##,
];
const CLIP: &str = r"'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+";
const SUPERWORDS: &str = r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)";
const ASCII_CONTRACTIONS: &str = r"(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])";
const UPPER: &str = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]";
const LOWER: &str = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]";

/// Reads choices off a string of bytes, and takes the first of each once those run out.
pub struct Choices<'a>(pub &'a [u8]);

impl Choices<'_> {
    pub fn below(&mut self, count: usize) -> usize {
        self.0.split_off_first().map_or(0, |&byte| usize::from(byte) % count)
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    fn text(&mut self, alphabet: &[&str], most: usize) -> String {
        let part = |choices: &mut Self| {
            let times = if choices.one_in(64) { choices.below(90) } else { 1 };
            choices.pick(alphabet).repeat(times)
        };
        (0..self.below(most + 1)).map(|_| part(self)).collect()
    }
}

pub struct Case {
    pub plan: Value,
    pub vocab: String,
    pub merges: String,
    texts: Vec<String>,
    options: Value,
    threads: usize,
}

impl Case {
    pub fn new(choices: &mut Choices) -> Self {
        let fragments: Vec<_> = FRAGMENTS.split('|').collect();
        let mut alphabet: Vec<_> = (0..3 + choices.below(12)).map(|_| choices.pick(&fragments)).collect();
        alphabet.extend([" ", "a"]);
        alphabet.extend(["中", "文の", "の中"].iter().filter(|_| choices.one_in(3)));
        // Chance seldom gives what most real files are: BPE over every byte, with no normalizer.
        let is_usual = choices.one_in(4);
        let steps = steps(choices, is_usual);
        let normalizers: Vec<_> =
            (0..choices.below(if is_usual { 1 } else { 4 })).map(|_| normalizer(choices)).collect();
        let (model, tokens, vocab, merges) = model(choices, &alphabet, &steps, is_usual);
        let added = |choices: &mut Choices| {
            // One that the model has too can come out of text in which it does not match.
            let known = tokens[tokens.len() - 1 - choices.below(tokens.len())].clone();
            json!({
                "content": if choices.one_in(2) { known } else { choices.text(&alphabet, 3) }, "single_word": choices.one_in(4), "lstrip": choices.one_in(4),
                "rstrip": choices.one_in(4), "normalized": choices.one_in(2), "special": choices.one_in(2),
            })
        };
        let text = json!({"content": {"text": {"second": false, "trims": []}}, "type_id": 0, "sequence_id": 0, "special": false});
        let layout = json!({"pieces": [text], "padding_sequence_id": 0});
        let template = json!({"reserved": 0, "layouts": [[layout, layout], [layout, layout]], "fault": null});
        let plan = json!({
            "added": (0..choices.pick(&[0, 1, 2, 4])).map(|_| added(choices)).collect::<Vec<_>>(),
            "normalizers": normalizers, "steps": steps, "model": model,
            "templates": {"kinds": [[template, template], [template, template]]},
            "decoders": (0..choices.below(4)).map(|_| decoder(choices)).collect::<Vec<_>>(),
            "tuning": {"disabled": [], "cache_entries": choices.pick(&[4096, 2, 16]), "task_bytes": choices.pick(&[1, 100])},
        });
        let cut = json!({"max_length": choices.below(60), "strategy": "longest_first", "left": choices.one_in(4), "stride": 0, "overflow": choices.one_in(4)});
        let columns = ["input_ids", "offset_mapping", "word_ids"];
        let options = json!({
            "columns": columns[..choices.pick(&[1, 1, 2, 2, 3])], "truncation": choices.one_in(4).then_some(cut),
            "special_text": choices.pick(&["matched", "literal", "unmatched", "literal"]),
            "refuse_unknown": choices.one_in(12), "tokens": choices.one_in(8),
        });
        let threads = choices.pick(&[1, 1, 2, 5]);
        let mut texts: Vec<_> = (0..=choices.below(5)).map(|_| choices.text(&alphabet, 200)).collect();
        // Long enough to skip the queue and to be cut into parts.
        texts.push(texts.concat().repeat(choices.below(4)));
        Self { plan, vocab, merges, texts, options, threads }
    }

    pub fn engine(&self, disabled: &[&str]) -> Engine {
        let mut plan = self.plan.clone();
        plan["tuning"]["disabled"] = json!(disabled);
        assemble(&plan, self.vocab.as_bytes(), self.merges.as_bytes()).unwrap()
    }

    /// Panics unless `engine` gives the plain engine's results, with a cold cache and with a warm one.
    pub fn check(&self, engine: &Engine) {
        let options = serde_json::from_value(self.options.clone()).unwrap();
        let expected = results(&self.engine(&ACCELERATORS), &self.texts, &options, 1);
        for _ in 0..2 {
            let found = results(engine, &self.texts, &options, self.threads);
            assert!(
                found == expected,
                "{}\n{}\n{:?}\n{found:?}\n{expected:?}",
                self.plan,
                self.options,
                self.texts
            );
        }
    }
}

/// `plan` holds the plans of all the parts.
pub fn assemble(plan: &Value, vocab: &[u8], merges: &[u8]) -> Option<Engine> {
    fn read<T: serde::de::DeserializeOwned>(plan: &Value) -> Option<T> {
        T::deserialize(plan).ok()
    }
    let (options, tuning) = (read(&plan["model"])?, read(&plan["tuning"])?);
    let model = Model::new(&options, Tables::from_json(&options, vocab, merges).ok()?).ok()?;
    let splitter = Splitter::new(read(plan)?, Some(&model), &tuning).ok()?;
    let decoder = Decoder::new(&plan::Decoding::Steps(read(&plan["decoders"])?)).ok()?;
    Some(Engine::new(
        splitter.into(),
        model.into(),
        Arc::new(read(&plan["templates"])?),
        decoder.into(),
        tuning,
        None,
    ))
}

type Results = (Vec<Vec<u32>>, Vec<usize>, Vec<usize>, String);

/// The columns, row splits, counts and decoded text, or `None` on an error.
pub fn results(engine: &Engine, texts: &[String], options: &Options, threads: usize) -> Option<Results> {
    let input = Input::singles(texts.iter().map(|text| Text::from(text.as_str())).collect()).ok()?;
    let run = Run { threads, seed: 0 };
    let output = engine.encoder.encode(&input, options, run).ok()?;
    let narrow = |cells| if let Cells::Narrow(cells) = cells { cells } else { unreachable!() };
    let columns: Vec<_> = output.columns.into_iter().map(narrow).collect();
    let decoded = engine.detokenizer.decode(&columns[0], true, &mut Vec::new()).ok()?.into_owned();
    Some((columns, output.row_splits, engine.encoder.count(&input, options, run).ok()?, decoded))
}

fn normalizer(choices: &mut Choices) -> Value {
    let plain = "nfc nfd nfkc nfkd lowercase strip_accents nmt bert_clean bert_pad_chinese bert_strip_marks";
    match choices.below(8) {
        0 => json!({"op": "prepend", "text": "▁"}),
        1 => json!({"op": "strip", "left": choices.one_in(2), "right": choices.one_in(2)}),
        2 => {
            json!({"op": "replace", "pattern": choices.pick(&[json!({"literal": " "}), json!({"regex": " {2,}"}), json!({"regex": r"\A | \z"})]), "content": choices.pick(&["▁", " ", ""])})
        }
        3 => json!({
            "op": "sentence_piece", "charsmap": "", "symbols": ["<x>", "a "], "dummy_space": choices.pick(&["none", "before", "after"]),
            "remove_extra_spaces": choices.one_in(2), "escape_spaces": choices.one_in(2),
        }),
        _ => json!({"op": choices.pick(&plain.split(' ').collect::<Vec<_>>())}),
    }
}

fn word_pattern(choices: &mut Choices) -> String {
    let ascii_cases = [(r"[^\P{L}a-z]", r"[^\P{L}A-Z]"), (r"[[^\P{L}a-z]\p{M}]", r"[[^\P{L}A-Z]\p{M}]")];
    let (upper, lower) = choices.pick(&[(UPPER, LOWER), (UPPER, LOWER), ascii_cases[0], ascii_cases[1]]);
    let contractions = choices.pick(&[r"(?i:'s|'t|'re|'ve|'m|'ll|'d)", ASCII_CONTRACTIONS]);
    let cased = |end: &str| {
        format!(r"[^\r\n\p{{L}}\p{{N}}]?{upper}*{lower}+{end}|[^\r\n\p{{L}}\p{{N}}]?{upper}+{lower}*{end}|")
    };
    let words = match choices.below(5) {
        0 | 1 => return r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+".into(),
        2 => format!(r"{contractions}|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|"),
        3 => cased(""),
        _ => cased(&format!("{contractions}?")),
    };
    let (digits, slash) = (choices.pick(&["", "{1,3}"]), choices.pick(&["", "/"]));
    format!(r"{words}\p{{N}}{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n{slash}]*|\s*[\r\n]+|\s+(?!\S)|\s+")
}

fn steps(choices: &mut Choices, is_usual: bool) -> Vec<Value> {
    let split = |pattern: Value, behavior: &str| json!({"op": "split", "pattern": pattern, "behavior": behavior, "invert": false});
    let class = |name: &str, behavior: &str| json!({"op": "class", "class": name, "behavior": behavior});
    let prefix =
        |unless: char, only_first: bool| json!({"op": "prefix", "unless": unless, "only_first": only_first});
    let (swap, spaces) = (json!({"op": "swap_spaces", "to": "▁"}), class("whitespace", "Removed"));
    let steps = match choices.below(if is_usual { 1 } else { 14 }) {
        _ if choices.one_in(if is_usual { 2 } else { 12 }) => vec![
            choices.one_in(2).then(|| split(json!({"regex": SUPERWORDS}), "Isolated")),
            Some(json!({"op": "bytes"})),
        ],
        0..4 => vec![
            choices.one_in(5).then(|| choices.pick(&[prefix(' ', false), class("digit", "Isolated")])),
            Some(split(json!({"regex": word_pattern(choices)}), "Isolated")),
            Some(json!({"op": "bytes"})),
        ],
        4..7 => vec![
            choices.one_in(3).then_some(spaces),
            choices.one_in(2).then(|| prefix('▁', choices.one_in(2))),
            Some(swap),
            choices.one_in(2).then(|| split(json!({"literal": "▁"}), "MergedWithNext")),
        ],
        11 | 12 => vec![Some(swap)],
        7 => vec![Some(spaces), choices.one_in(2).then(|| class("punctuation", "Isolated"))],
        8 => vec![choices.one_in(2).then(|| json!({"op": "words"}))],
        9 => {
            let splits = DEEPSEEK.map(|pattern| split(json!({"regex": pattern}), "Isolated"));
            splits.into_iter().chain([json!({"op": "bytes"})]).map(Some).collect()
        }
        10 => vec![
            Some(json!({"op": "split", "pattern": {"regex": CLIP}, "behavior": "Removed", "invert": true})),
            choices.one_in(2).then(|| json!({"op": "bytes"})),
        ],
        _ => {
            let pattern = choices.pick(&[
                "(?!.*>)",
                "(?=[^ ]*c)",
                r"\p{L}",
                r"ab|a|\d{1,2}",
                r"\s+",
                r"b|\s+(?!\S)",
                r"\Aa|\s\z",
            ]);
            vec![Some(split(json!({"regex": pattern}), choices.pick(&["Isolated", "Removed", "Contiguous"])))]
        }
    };
    steps.into_iter().flatten().collect()
}

fn decoder(choices: &mut Choices) -> Value {
    match choices.below(6) {
        0 => json!({"op": "word_piece", "prefix": "##", "cleanup": true}),
        1 => json!({"op": "metaspace", "replacement": "▁", "strip_first": true}),
        2 => json!({"op": "strip", "content": " ", "start": 1, "stop": choices.below(2)}),
        _ => json!({"op": choices.pick(&["byte_level", "byte_fallback", "fuse", "join"])}),
    }
}

/// The byte-level alphabet, from its definition.
fn spell_byte(byte: u8) -> char {
    let is_printable = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..);
    let spare = 256 + (0..byte).filter(|byte| !is_printable(byte)).count() as u32;
    if is_printable(&byte) { byte.into() } else { char::from_u32(spare).unwrap() }
}

fn model(
    choices: &mut Choices,
    alphabet: &[&str],
    steps: &[Value],
    is_usual: bool,
) -> (Value, Vec<String>, String, String) {
    let has = |op: &str| steps.iter().any(|step| step["op"] == op);
    let spell = |text: &str| match (has("bytes"), has("swap_spaces")) {
        (true, _) => text.bytes().map(spell_byte).collect(),
        (_, true) => text.replace(' ', "▁"),
        _ => text.to_owned(),
    };
    let mut tokens = vec!["<unk>".to_owned()];
    let byte_fallback = choices.one_in(3);
    tokens.extend((0..=255).filter(|_| byte_fallback).map(|byte| format!("<0x{byte:02X}>")));
    let has_every_byte = is_usual || has("bytes") && !choices.one_in(3);
    tokens.extend((0..=255).filter(|_| has_every_byte).map(|byte| spell_byte(byte).to_string()));
    tokens.extend(spell(&alphabet[choices.below(2)..].concat()).chars().map(String::from));
    let mut merges = Vec::new();
    for _ in 0..choices.pick(&[30, 30, 8, 0]).max(8 * usize::from(is_usual)) {
        // Under bytes, some of these start or end inside a character.
        let (text, skipped) = (spell(&choices.text(alphabet, 3)), choices.pick(&[0, 0, 0, 1, 2]));
        let mut parts: Vec<_> =
            text.chars().skip(skipped).take(choices.pick(&[10, 10, 2, 4])).map(String::from).collect();
        tokens.extend(parts.clone());
        while parts.len() > 1 {
            let at = choices.below(parts.len() - 1);
            let right = parts.remove(at + 1);
            merges.push([parts[at].clone(), right.clone()]);
            parts[at] += &right;
            tokens.push(parts[at].clone());
        }
    }
    if choices.one_in(3) {
        merges.reverse();
    }
    if is_usual && steps.len() + usize::from(steps[0]["pattern"]["regex"] != SUPERWORDS) == 2 {
        // Late merges cross spaces.
        merges.push(["a".into(), spell(" ")]);
        tokens.push(spell("a "));
        merges.sort_by_key(|[_, right]| right.starts_with(spell_byte(b' ')));
    }
    tokens.push(spell(&choices.text(alphabet, 3)));
    if steps.len() == 1 && has("swap_spaces") && !choices.one_in(3) {
        return running_unigram(choices, tokens, byte_fallback);
    }
    let tied: Vec<_> = tokens.rchunks(3).take(choices.below(8)).collect();
    let model = match choices.below(6) + 3 * usize::from(is_usual) {
        0 => json!({"op": "word_level", "unk_token": "<unk>"}),
        1 => json!({"op": "word_piece", "unk_token": "<unk>", "prefix": "", "max_chars": 40}),
        2 => {
            // Paths tie often, and rounding then decides.
            let rows: Vec<_> =
                tokens.iter().map(|token| json!([token, choices.pick(&[-0.1, -0.2, -0.3, -0.7])])).collect();
            let model =
                json!({"op": "unigram", "unk_id": 0, "byte_fallback": byte_fallback, "exact_scores": false});
            return (model, tokens, json!(rows).to_string(), "[]".into());
        }
        _ => json!({
            "op": "bpe", "unk_token": (!choices.one_in(4)).then_some("<unk>"), "prefix": "", "suffix": "", "dropout": choices.pick(&[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.3]),
            "fuse_unk": choices.one_in(4), "byte_fallback": byte_fallback, "ignore_merges": choices.one_in(3),
            "equal_ranks": choices.one_in(3).then_some(tied),
        }),
    };
    let mut seen = std::collections::HashSet::new();
    // Otherwise a repeated token leaves a gap in the ids.
    let keeps_gaps = choices.one_in(4);
    tokens.retain(|token| seen.insert(token.clone()) || keeps_gaps);
    let vocab: Map<_, _> = tokens.iter().cloned().zip((0..).map(Value::from)).collect();
    (model, tokens, Value::from(vocab).to_string(), json!(merges).to_string())
}

/// Its scores are large enough for the sum to be rounded coarsely, and to be brought back to zero.
fn running_unigram(
    choices: &mut Choices,
    tokens: Vec<String>,
    byte_fallback: bool,
) -> (Value, Vec<String>, String, String) {
    let rows: Vec<_> = tokens
        .iter()
        .map(|token| json!([token, choices.pick(&[-100.001, -200.003, -300.002, -170.0])]))
        .collect();
    let model = json!({
        "op": "sentence_piece", "algorithm": "unigram", "unk_token": "<unk>", "unk_score": -310.0,
        "byte_fallback": byte_fallback, "reserved": ["<unk>"], "scores": {}, "unused": [],
    });
    (model, tokens, json!(rows).to_string(), "[]".into())
}
