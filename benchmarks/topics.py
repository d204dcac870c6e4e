"""Topics in real models, beside their singular vectors and scikit-learn's FastICA.

python -m benchmarks.topics [MODEL...] [--no-ica] [--one-seed]

A figure in brackets counts all of a list's members, and not only its first 50 or 100.
"""

import argparse
import time
import warnings

import numpy as np
import torch

from benchmarks.measuring import print_headings, print_row
from benchmarks.topic_quality import (
    Lists,
    agreement,
    concepts_found,
    distinct_coherent,
    hits_held,
    read_concepts,
)
from lmhead_tui.audit.geometry import deep_poles, rows_at
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.topics.marks import SENSITIVE_DEPTH
from lmhead_tui.features.topics.run import compute_topics

MODELS = [
    "openai-community/gpt2",
    "FacebookAI/xlm-roberta-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "EleutherAI/pythia-410m",
]
ICA_COMPONENTS = 512


def topics(model: AuditState, seed: int = 0) -> tuple[Lists, float]:
    """The lists and the CPU seconds, from the cached SVD to the finished themes."""
    started = time.process_time()
    members = compute_topics(model, seed).members
    seconds = time.process_time() - started
    return [members.ids_of(index).tolist() for index in range(len(members))], seconds


def poles(model: AuditState) -> Lists:
    found = deep_poles(model, range(model.spectrum.resolved), SENSITIVE_DEPTH)
    return found.ids.reshape(-1, SENSITIVE_DEPTH).tolist()


def fast_ica(model: AuditState) -> tuple[Lists, float]:
    """With its defaults, on centred unit rows. Each axis is read on its heavier side.

    The rows are float64, since in float32 it overflows on gpt2.
    """
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    rows = rows_at(model, range(model.rows)) - model.spectrum.mean_row
    rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
    started = time.process_time()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        sources = FastICA(min(ICA_COMPONENTS, rows.shape[1]), random_state=0).fit_transform(rows)
    seconds = time.process_time() - started
    sources *= np.sign(np.einsum("ij,ij,ij->j", sources, sources, sources))
    return torch.from_numpy(sources).topk(SENSITIVE_DEPTH, dim=0).indices.T.tolist(), seconds


def print_quality(model: AuditState, method: str, lists: Lists, seconds: float | None) -> None:
    found = [concepts_found(model, lists, concepts) for concepts in read_concepts()]
    anywhere = [concepts_found(model, lists, concepts, None) for concepts in read_concepts()]
    sensitive, in_top = hits_held(model, lists, SENSITIVE_DEPTH)
    in_all = hits_held(model, lists, None)[1]
    print_row(
        model.label,
        method,
        f"{len(lists):,}",
        len(distinct_coherent(model, lists)),
        *(
            f"{sum(top.values())} ({sum(whole.values())}) of {len(top)}"
            for top, whole in zip(found, anywhere, strict=True)
        ),
        sensitive,
        f"{in_top:.0%}" + f" ({in_all:.0%})" * (in_all > in_top),
        "" if seconds is None else f"{seconds:.1f}",
    )


def print_agreement(model: AuditState, first: Lists, second: Lists) -> None:
    shares = agreement(first, second)
    coherent = shares[distinct_coherent(model, first)]
    print_row(
        model.label,
        *(f"{np.mean(part >= 0.5):.0%}" for part in (coherent, shares)),
        *(f"{np.mean(part):.0%}" for part in (coherent, shares)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, metavar="MODEL")
    parser.add_argument("--no-ica", action="store_true", help="FastICA takes minutes")
    parser.add_argument("--one-seed", action="store_true", help="leave out the seeds' agreement")
    given = parser.parse_args()
    print_headings(
        *("Model", "Method", "Lists", "Distinct and coherent", "Concepts, tuned on"),
        *("Concepts, held out", "Sensitive lists", "Hits that they hold", "CPU s"),
    )
    first_runs = {}
    for model in (open_model(name, OpenOptions()) for name in given.models):
        print_quality(model, "Singular vectors", poles(model), None)
        first_runs[model], seconds = topics(model)
        print_quality(model, "Topics", first_runs[model], seconds)
        if not given.no_ica:
            print_quality(model, "FastICA", *fast_ica(model))
    if not given.one_seed:
        print_headings(
            *("Model", "Coherent topics found again", "All topics found again"),
            *("Top 20 shared, coherent", "Top 20 shared, all"),
        )
        for model, lists in first_runs.items():
            print_agreement(model, lists, topics(model, seed=1)[0])


if __name__ == "__main__":
    main()
