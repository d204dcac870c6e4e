"""From a batch of logits to each context's measures."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lmhead_tui.compute.precision import full_precision
from lmhead_tui.features.logits.forward import refuse_non_finite
from lmhead_tui.features.logits.laws import Floats, fit_log_linear, fit_power_law, normalise
from lmhead_tui.features.logits.measures import NO_TOKEN, TOKENS_KEPT, Measures
from lmhead_tui.features.logits.sampling_plan import PAPER_KS, TOP_TOKENS, Cutoffs
from lmhead_tui.features.logits.tail import Bins, Ranked, divergences, sort_descending
from lmhead_tui.features.logits.windows import Window

# A divergence reads its rows a dozen times, so take few enough to fit in the CPU's cache.
_VALUES_AT_ONCE = {"cpu": 1 << 19, "cuda": 1 << 24}
_BIN_WIDTH = 32


@full_precision()
def measure(
    logits: torch.Tensor, windows: Sequence[Window], cutoffs: Cutoffs, temperature: float
) -> tuple[Measures, Floats]:
    """Each context's measures and its normalised spectrum. `logits` is (n, V), a row a context."""
    ids = np.concatenate([_last_ids(window) for window in windows])
    scaled = logits if temperature == 1 else logits / temperature
    ranked = sort_descending(scaled)
    refuse_non_finite(ranked[:, [0, -1]])  # Sorting puts a NaN at one end.
    top = ranked[:, : cutoffs.ks[-1]].cpu().double().numpy()
    lines = [fit_log_linear(top[:, :k]) for k in cutoffs.ks]

    entropy, log_totals, errors = [], [], []
    bins = Bins(ranked, cutoffs.ks[-1], _BIN_WIDTH if cutoffs.ks[-1] >= PAPER_KS[-1] else 1)
    step = max(_VALUES_AT_ONCE[logits.device.type] // logits.shape[1], 1)
    for start in range(0, len(logits), step):
        rows = slice(start, start + step)
        true = Ranked(ranked[rows])
        entropy.append(true.entropy)
        log_totals.append(ranked[rows, :1] - true.logs[:, :1])
        rebuilt = (
            bins.rebuild(ranked[rows], k, line.mu[rows], line.alpha[rows])
            for k, line in zip(cutoffs.ks, lines, strict=True)
        )
        binned = bins.gather(true)
        errors.append(torch.stack([divergences(binned, one) for one in rebuilt]))
    fits = [
        [*line, *error, *fit_power_law(top[:, :k])]
        for k, line, error in zip(
            cutoffs.ks, lines, torch.cat(errors, 2).cpu().numpy(), strict=True
        )
    ]

    log_total = torch.cat(log_totals)
    next_ids = torch.from_numpy(ids[:, -1:].clip(0)).to(logits.device)
    true_logits = scaled.gather(1, next_ids)
    leading = scaled.topk(min(TOP_TOKENS, logits.shape[1]))
    measures = Measures(
        texts=np.repeat([one.text for one in windows], [one.contexts for one in windows]),
        offsets=np.concatenate([one.tokens[-one.contexts :, 1] for one in windows]),
        ids=ids.astype(np.int32),
        fits=np.array(fits).transpose(2, 0, 1),
        logits=top[:, cutoffs.ranks - 1].astype(np.float32),
        top_ids=leading.indices.int().cpu().numpy(),
        top_probabilities=(leading.values - log_total).exp().cpu().numpy(),
        entropy=torch.cat(entropy).cpu().numpy(),
        nll=(log_total - true_logits)[:, 0].cpu().numpy(),
        ranks=1 + torch.searchsorted(ranked.neg_(), -true_logits)[:, 0].cpu().numpy(),
    )
    return measures, normalise(top[:, : cutoffs.k])


def _last_ids(window: Window) -> NDArray[np.int64]:
    padded = np.r_[np.full(TOKENS_KEPT, NO_TOKEN), window.tokens[:, 0]]
    return sliding_window_view(padded, TOKENS_KEPT + 1)[-window.contexts :]
