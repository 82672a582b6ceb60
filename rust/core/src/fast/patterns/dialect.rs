//! Tells the patterns that mean the same to Oniguruma and to the `regex` crate.

use regex_syntax::ast::{
    self, Ast, ClassSet, ClassSetItem, GroupKind, LiteralKind, RepetitionKind, RepetitionRange,
};
use regex_syntax::hir::translate::Translator;

/// Keeps the automaton small enough that building it cannot fail.
const MOST_REPEATS: u32 = 32;
const LONGEST_SOURCE: usize = 2000;

/// Also requires that no match is empty, since the two engines step over those differently.
pub(super) fn is_common(source: &str) -> bool {
    source.len() <= LONGEST_SOURCE
        && ast::parse::ParserBuilder::new().nest_limit(32).build().parse(source).is_ok_and(|tree| {
            is_portable(&tree, false)
                && !may_be_empty(&tree)
                && Translator::new().translate(source, &tree).is_ok()
        })
}

/// Only constructs that are known to agree pass. `^`, `$`, flags, `\w`, and stacked repeats like `{1,2}+` do not.
fn is_portable(tree: &Ast, counted: bool) -> bool {
    match tree {
        Ast::Empty(_) | Ast::Dot(_) => true,
        Ast::Flags(_) => false,
        Ast::Assertion(it) => matches!(it.kind, ast::AssertionKind::StartText | ast::AssertionKind::EndText),
        Ast::Literal(literal) => is_portable_literal(literal),
        Ast::ClassUnicode(class) => is_general_category(class),
        Ast::ClassPerl(class) => class.kind != ast::ClassPerlKind::Word,
        Ast::ClassBracketed(class) => matches!(&class.kind, ClassSet::Item(item) if is_portable_item(item)),
        Ast::Alternation(choice) => choice.asts.iter().all(|tree| is_portable(tree, counted)),
        Ast::Concat(row) => row.asts.iter().all(|tree| is_portable(tree, counted)),
        Ast::Group(group) => {
            let unflagged = matches!(&group.kind, GroupKind::CaptureIndex(_))
                || group.flags().is_some_and(|flags| flags.items.is_empty());
            unflagged && is_portable(&group.ast, counted)
        }
        Ast::Repetition(repeat) => {
            let count = match repeat.op.kind {
                RepetitionKind::Range(
                    RepetitionRange::Exactly(n)
                    | RepetitionRange::AtLeast(n)
                    | RepetitionRange::Bounded(_, n),
                ) => Some(n),
                _ => None,
            };
            // The crate allows spaces inside braces, where Oniguruma sees plain text.
            let tight = |n: u32| {
                repeat.op.span.end.offset - repeat.op.span.start.offset == braces_len(&repeat.op.kind, n)
            };
            count.is_none_or(|n| n <= MOST_REPEATS && repeat.greedy && !counted && tight(n))
                && !matches!(*repeat.ast, Ast::Repetition(_))
                && !may_be_empty(&repeat.ast)
                && is_portable(&repeat.ast, counted || count.is_some())
        }
    }
}

fn braces_len(kind: &RepetitionKind, last: u32) -> usize {
    match kind {
        RepetitionKind::Range(RepetitionRange::Bounded(first, _)) => format!("{{{first},{last}}}").len(),
        RepetitionKind::Range(RepetitionRange::AtLeast(_)) => format!("{{{last},}}").len(),
        _ => format!("{{{last}}}").len(),
    }
}

fn is_portable_item(item: &ClassSetItem) -> bool {
    match item {
        ClassSetItem::Literal(literal) => is_portable_literal(literal),
        ClassSetItem::Range(range) => is_portable_literal(&range.start) && is_portable_literal(&range.end),
        ClassSetItem::Unicode(class) => is_general_category(class),
        ClassSetItem::Perl(class) => class.kind != ast::ClassPerlKind::Word,
        ClassSetItem::Union(union) => {
            // A bare hyphen between two other items may be a range to one dialect and not to the other.
            let is_hyphen = |item: &ClassSetItem| matches!(item, ClassSetItem::Literal(l) if l.c == '-' && l.kind == LiteralKind::Verbatim);
            let inner = union.items.get(1..union.items.len().saturating_sub(1)).unwrap_or_default();
            union.items.iter().all(is_portable_item) && !inner.iter().any(is_hyphen)
        }
        ClassSetItem::Empty(_) | ClassSetItem::Ascii(_) | ClassSetItem::Bracketed(_) => false,
    }
}

fn is_portable_literal(literal: &ast::Literal) -> bool {
    use LiteralKind::*;
    matches!(
        literal.kind,
        Verbatim | Meta | Superfluous | Special(_) | HexFixed(ast::HexLiteralKind::UnicodeShort)
    )
}

fn is_general_category(class: &ast::ClassUnicode) -> bool {
    const NAMES: &str =
        "L Lu Ll Lt Lm Lo M Mn Mc Me N Nd Nl No P Pc Pd Ps Pe Pi Pf Po S Sm Sc Sk So Z Zs Zl Zp";
    matches!(&class.kind, ast::ClassUnicodeKind::Named(name) if NAMES.split(' ').any(|known| known == name))
}

fn may_be_empty(tree: &Ast) -> bool {
    match tree {
        Ast::Empty(_) | Ast::Flags(_) | Ast::Assertion(_) => true,
        Ast::Alternation(choice) => choice.asts.iter().any(may_be_empty),
        Ast::Concat(row) => row.asts.iter().all(may_be_empty),
        Ast::Group(group) => may_be_empty(&group.ast),
        Ast::Repetition(repeat) => match repeat.op.kind {
            RepetitionKind::OneOrMore => may_be_empty(&repeat.ast),
            RepetitionKind::Range(
                RepetitionRange::Exactly(n) | RepetitionRange::AtLeast(n) | RepetitionRange::Bounded(n, _),
            ) => n == 0 || may_be_empty(&repeat.ast),
            _ => true,
        },
        _ => false,
    }
}
