"""The report of `inspect` in words, for the terminal and the page alike."""

from .._messages import counted
from .fit import Culprit, Fit
from .report import Report

# Labels with their values, as plain text.
Section = list[tuple[str, str]]


def sections(report: Report) -> dict[str, Section]:
    roles = [(f"{name} token", f"{role.token!r}, id {role.id}") for name, role in report.roles.items()]
    repairs = [("repaired", repair) for repair in report.repairs]
    findings = [(finding.topic, finding.message) for finding in report.findings]
    paths = [(it.name, f"{'on' if it.is_on else 'off'}: {it.detail}") for it in report.fast_paths]
    return {
        "Findings": repairs + findings or [("none", "nothing is wrong or odd")],
        **({"Corpus": _corpus(report.corpus, report.vocabulary)} if report.corpus else {}),
        "Vocabulary": [("size", f"{report.vocabulary:,}, with ids up to {report.largest_id or 0:,}"), *roles],
        "Stages": [(stage, ", ".join(names) or "none") for stage, names in report.stages.items()],
        "Fast paths": paths,
    }


def _corpus(fit: Fit, vocabulary: int) -> Section:
    skipped = f", and {counted(fit.skipped, 'bad record')} skipped" if fit.skipped else ""
    over = f"{counted(fit.over_max_length, 'document')} ({percent(fit.over_max_length_share)})"
    return [
        ("documents", f"{fit.documents:,}{skipped}"),
        ("bytes", f"{fit.bytes:,}"),
        ("tokens", f"{fit.tokens:,}"),
        ("bytes a token", f"{fit.bytes_per_token:.2f}"),
        ("unknown", f"{counted(fit.unknowns, 'character')} ({percent(fit.unknown_rate)})"),
        ("dropped", f"{counted(fit.dropped, 'character')} ({percent(fit.dropped_rate)})"),
        *([("worst", ", ".join(map(_culprit, fit.worst[:10])))] if fit.worst else []),
        ("vocabulary used", f"{fit.vocabulary_used:,} of {vocabulary:,} ({percent(fit.vocabulary_share)})"),
        (f"over {fit.max_length:,} tokens", f"{over}; the longest has {fit.longest:,}"),
    ]


def percent(share: float) -> str:
    return "under 0.01%" if 0 < share < 1e-4 else f"{share:.2%}"


def _culprit(culprit: Culprit) -> str:
    is_obscure = len(culprit.text) == 1 and not culprit.text.isascii()
    return f"{culprit.text!r}{f' U+{ord(culprit.text):04X}' if is_obscure else ''} ×{culprit.count:,}"
