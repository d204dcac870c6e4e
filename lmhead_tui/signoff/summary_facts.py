"""A summary's figures as named lines, for the command line and the explorer."""

from collections.abc import Iterator, Mapping
from typing import Any

from lmhead_tui.signoff.summary import Summary
from lmhead_tui.vocabulary.literal import token_or_blur
from lmhead_tui.wording import figure, some_of

_CONCENTRATIONS_SHOWN = 5
_Facts = Iterator[tuple[str, str]]


def summary_facts(summary: Summary) -> list[tuple[str, str]]:
    """List the figures by name. The strings are unescaped: pass them through `literal`."""
    return [
        *_head(summary),
        ("Tokens", _counts(summary.kinds)),
        *_spectrum(summary),
        *_named("Glitches", glitch_lines(summary)),
        ("Sensitive", _counts(summary.sensitive) or "no token matches the lexicon"),
        *[("", f"by tier: {_counts(summary.adverts.tiers)}")] * bool(summary.sensitive),
        *[("Adverts", " ".join(summary.adverts.sentences))] * bool(summary.adverts.count),
        *_named("Concentrated", _concentrations(summary)),
        *(("Note", note) for note in summary.notes),
    ]


def glitch_lines(summary: Summary) -> list[str]:
    """Describe the likely and verified glitches in a few lines, or none without weights."""
    if (glitches := summary.glitches) is None:
        return []
    added = [token_or_blur(one.text) for one in glitches.added]
    others = any(count for kind, count in glitches.kinds.items() if kind != "text")
    only_text = " (only text tokens need a decision, unless verified as glitches)" * others
    lines = [
        f"{summary.likely_glitches:,} likely by their rows; {glitches.verified:,} verified",
        glitches.caveat,
        glitches.kinds and f"by kind: {_counts(glitches.kinds)}{only_text}",
        glitches.scripts and f"by script: {_counts(glitches.scripts)}",
        added and f"added or special: {some_of(added)}",
    ]
    return [str(line) for line in lines if line]


def _head(summary: Summary) -> _Facts:
    if summary.tensor is not None:
        yield (
            "Head",
            f"{summary.vocab_size:,} x {summary.hidden_size:,}, {summary.dtype}, "
            f"{'tied' if summary.tied else 'untied'}, analysed on {summary.device}",
        )
        yield "Tensor", f"{summary.tensor} in {summary.tensor_file}"
        yield "", summary.tensor_reason or ""


def _spectrum(summary: Summary) -> _Facts:
    curve, vcs, wps = summary.curve, summary.vcs, summary.wps
    if not (curve and vcs and wps):
        return
    unresolved = len(summary.singular_values) - summary.resolved
    yield (
        "Curve",
        f"S0 {summary.singular_values[0]:.5g}, S0/S1 {figure(curve.ratio)}, effective rank "
        f"{curve.effective_rank:.0f}, {curve.shape}"
        + (f", {unresolved:,} values unresolved" if unresolved else ""),
    )
    yield (
        "VCS",
        f"mean {figure(vcs.mean)}, highest {figure(vcs.max)} (vector "
        f"{figure(vcs.max_vector, 'd')}), chance {vcs.chance:.2f}",
    )
    yield (
        "WPS",
        f"mean {wps.mean:.2f}, std {wps.std:.2f}, "
        f"{wps.candidates:,} candidates under {wps.threshold:.2f}",
    )


def _concentrations(summary: Summary) -> list[str]:
    lines = [
        f"{one.category} in vector {one.vector}, {one.pole} pole: {one.count} of {one.depth} tokens"
        for one in summary.concentrations[:_CONCENTRATIONS_SHOWN]
    ]
    more = len(summary.concentrations) - len(lines)
    return lines + [f"and {more} more: see `lmhead vectors --concentrated`"] * bool(more)


def _named(name: str, lines: list[str]) -> _Facts:
    return (("" if place else name, line) for place, line in enumerate(lines))


def _counts(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
