//! WordPiece: the longest token at each position, and the whole word unknown if there is none.

use super::hidden::Hidden;
use super::unk::Unk;
use crate::error::Result;
use crate::model::trie::{Node, Trie};
use crate::model::vocab::Vocab;
use crate::stages::sink::Sink;
use crate::text::span::Span;

pub(crate) struct WordPiece {
    pub(super) unk: Unk,
    trie: Trie,
    /// Where the tokens that continue a word branch off.
    continuation: Option<Node>,
    max_chars: usize,
}

impl WordPiece {
    pub(super) fn new(vocab: &Vocab, unk_token: &str, prefix: &str, max_chars: usize) -> Result<Self> {
        let trie = Trie::new(vocab, |_| true)?;
        let continuation = prefix.chars().try_fold(trie.root(), |node, c| trie.step(node, c));
        Ok(Self { unk: Unk::new(vocab, unk_token), trie, continuation, max_chars })
    }

    pub(super) fn encode(&self, hidden: Hidden, word: &str, sink: &mut Sink) -> Result<()> {
        let mark = sink.mark();
        let mut start = 0;
        if word.len() <= self.max_chars || word.chars().count() <= self.max_chars {
            let mut root = Some(self.trie.root());
            while let Some((id, len)) = root.and_then(|root| self.longest(root, &word[start..], hidden)) {
                sink.push(id, Span::new(start, start + len));
                start += len;
                root = self.continuation;
            }
        }
        if start < word.len() {
            sink.rewind(mark);
            sink.note_unknown(Span::new(start, word.len()), false);
            sink.push(self.unk.id_for(word)?, Span::new(0, word.len()));
        }
        Ok(())
    }

    fn longest(&self, mut node: Node, text: &str, hidden: Hidden) -> Option<(u32, usize)> {
        let mut longest = None;
        self.trie.prefetch(node, text.chars().take(8));
        for (at, c) in text.char_indices() {
            let Some(child) = self.trie.step(node, c) else { break };
            node = child;
            if let Some(id) = hidden.visible(node.value()) {
                longest = Some((id, at + c.len_utf8()));
            }
        }
        longest
    }
}
