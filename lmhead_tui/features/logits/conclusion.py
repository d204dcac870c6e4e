"""What a run over text comes to, in one sentence."""

from lmhead_tui.features.logits.result import Geometry, at_k

_PAPER_ALPHAS = "1.41 to 1.70"
_TRAINED_ALPHAS = (1.0, 2.2)  # Wide of the paper's four models, since alpha depends on the text.
_GOOD_FIT = 0.95


def conclusion(geometry: Geometry) -> str:
    """Sum a run up by its alpha. R² says little, since noise fits the line as well."""
    fit = at_k(geometry.fits, geometry.k)
    noise = at_k(next(one for one in geometry.baselines if one.name == "gaussian").fits, fit.k)
    alpha, noise_alpha = (one.alpha * geometry.temperature for one in (fit, noise))
    lowest, highest = _TRAINED_ALPHAS
    if alpha < lowest:
        slope = "more gently than"
    else:
        slope = "about as steeply as" if alpha <= highest else "more steeply than"
    return (
        f"{'With random weights, the' if geometry.random_init else 'The'} sorted logits fall "
        f"{slope} a trained model's: alpha is {alpha:.2f}"
        f"{' at temperature 1' * (geometry.temperature != 1)}, against {_PAPER_ALPHAS} in the "
        f"paper's models and {noise_alpha:.2f} for Gaussian noise, and the line fits "
        f"{'well' if fit.r2 >= _GOOD_FIT else 'poorly'} (R² {fit.r2:.3f})."
    )
