"""Find the names under which stored tensors would load, where a wrapper has changed them."""

from lmhead_tui.checkpoint.roles import head_names, is_embedding
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.fit import Fit, fit_of
from lmhead_tui.features.diagnose.once import once

_DEEPEST_PREFIX = 5


@once
def mending_renames(case: Case) -> dict[str, str]:
    """Return the new name of each tensor that needs one, if transformers then loads them all."""
    if not (fit := fit_of(case)).outline.missing or not fit.outline.unexpected:
        return {}
    names = {name: _unwrapped(name) for name in fit.shapes}
    # transformers also takes a name without its first part, such as "model.".
    shorter = (name.partition(".")[2] for name in fit.outline.missing if name.count(".") > 1)
    wanted = {*fit.outline.missing, *shorter}
    prefix = _prefix(list(names.values()), wanted)
    names = {old: new.removeprefix(prefix) for old, new in names.items()}
    wanted -= {*names.values()}
    for old, new in names.items():
        if new not in fit.outline.expected:
            names[old] = next((one for one in _less_one_part(new) if one in wanted), new)
    names |= _head(fit, names)
    renames = {old: new for old, new in names.items() if old != new}
    is_one_to_one = len(set(names.values())) == len(names)
    return renames if renames and is_one_to_one and fit.renamed(renames).is_sound else {}


def _unwrapped(name: str) -> str:
    """torch's wrappers, for compiling, sharding and checkpointing, can stand at any depth."""
    *modules, last = name.split(".")
    return ".".join([*(part for part in modules if not part.startswith("_")), last])


def _prefix(names: list[str], wanted: set[str]) -> str:
    """The shortest prefix whose removal gives the most of the wanted names."""
    splits = {tuple(name.split(".")[:-1]) for name in names}
    prefixes = {parts[:depth] for parts in splits for depth in range(_DEEPEST_PREFIX)}
    outer = [one for one in prefixes if not any(map(str.isdigit, one))]
    options = sorted(
        ("".join(f"{part}." for part in one) for one in outer), key=lambda one: (len(one), one)
    )
    return max(options, key=lambda one: sum(name.removeprefix(one) in wanted for name in names))


def _less_one_part(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:place] + parts[place + 1 :]) for place in range(len(parts) - 1)][::-1]


def _head(fit: Fit, names: dict[str, str]) -> dict[str, str]:
    """A missing head is the one other tensor of its shape, whatever that is called."""
    head = fit.outline.head
    if head not in fit.outline.missing or head in names.values():
        return {}
    shape = fit.outline.expected[head]
    found = [
        old for old, new in names.items() if fit.shapes[old] == shape and not is_embedding(new)
    ]
    if len(found) != 1:
        return {}
    # Some families store it under an older name, which is the one that other loaders know.
    older = [
        one for one in (names[found[0]], *_less_one_part(names[found[0]])) if head_names([one])
    ]
    is_known = older and head not in fit.renamed({found[0]: older[0]}).outline.missing
    return {found[0]: older[0] if is_known else head}
