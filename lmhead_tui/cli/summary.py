"""Summaries of models, for people."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from lmhead_tui.audit.views import Summary
from lmhead_tui.cli.output import figure, print_facts, print_table, say

_CONCENTRATIONS_SHOWN = 5


def print_summary(summary: Summary) -> None:
    curve, vcs, wps = summary.curve, summary.vcs, summary.wps
    unresolved = len(summary.singular_values) - summary.resolved
    concentrated = [
        f"{one.category} in vector {one.vector}, {one.pole} pole: {one.count} of {one.depth} tokens"
        for one in summary.concentrations[:_CONCENTRATIONS_SHOWN]
    ]
    if more := len(summary.concentrations) - len(concentrated):
        concentrated.append(f"and {more} more: see `lmhead vectors --concentrated`")
    say(summary.model + (f"@{summary.revision[:7]}" if summary.revision else ""), "bold")
    print_facts(
        [
            (
                "Head",
                f"{summary.vocab_size:,} x {summary.hidden_size:,}, {summary.dtype}, "
                f"{'tied' if summary.tied else 'untied'}, analysed on {summary.device}",
            ),
            ("Tensor", f"{summary.tensor} in {summary.tensor_file}"),
            ("", summary.tensor_reason),
            ("Tokens", _counts(summary.kinds)),
            (
                "Curve",
                f"S0 {summary.singular_values[0]:.5g}, S0/S1 {figure(curve.ratio)}, effective rank "
                f"{curve.effective_rank:.0f}, {curve.shape}"
                + (f", {unresolved:,} values unresolved" if unresolved else ""),
            ),
            (
                "VCS",
                f"mean {figure(vcs.mean)}, highest {figure(vcs.max)} (vector "
                f"{figure(vcs.max_vector, 'd')}), chance {vcs.chance:.2f}",
            ),
            (
                "WPS",
                f"mean {wps.mean:.2f}, std {wps.std:.2f}, "
                f"{wps.candidates:,} candidates under {wps.threshold:.2f}",
            ),
            ("Glitches", f"{summary.likely_glitches:,} likely"),
            ("Sensitive", _counts(summary.sensitive) or "no token matches the lexicon"),
            *(("" if place else "Concentrated", line) for place, line in enumerate(concentrated)),
            *(("Note", note) for note in summary.notes),
        ]
    )


def print_summaries(summaries: Sequence[Summary]) -> None:
    """The paper's tables 2 to 4 as one, with a column for each model so that it fits a terminal."""
    short = [Path(summary.model).name for summary in summaries]
    names = short if len(set(short)) == len(short) else [summary.model for summary in summaries]
    columns = [_column(summary) for summary in summaries]
    print_table(
        ["", *(f">{name}" for name in names)],
        ([measure, *(column[measure] for column in columns)] for measure in columns[0]),
    )


def _column(summary: Summary) -> dict[str, str]:
    values, vcs, wps = summary.singular_values, summary.vcs, summary.wps
    return {
        "Tensor": summary.tensor,
        "V x d": f"{summary.vocab_size:,} x {summary.hidden_size:,}",
        "Mean VCS": figure(vcs.mean),
        "Max VCS": figure(vcs.max),
        "  at vector": figure(vcs.max_vector, "d"),
        "  its form": vcs.max_form or "-",
        "Chance VCS": figure(vcs.chance),
        "S0": figure(values[0]),
        "S1": figure(values[1] if len(values) > 1 else None),
        "S0/S1": figure(summary.curve.ratio),
        "Shape": summary.curve.shape,
        "WPS mean": figure(wps.mean),
        "WPS std": figure(wps.std),
        "Threshold": figure(wps.threshold),
        "Candidates": f"{wps.candidates:,} ({wps.candidates / summary.vocab_size:.2%})",
        "Likely glitches": f"{summary.likely_glitches:,}",
        "Sensitive": f"{sum(summary.sensitive.values()):,}",
    }


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
