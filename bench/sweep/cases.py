"""Which combinations of an interface's options to run."""

from itertools import combinations, product

from .inputs import is_sensible
from .interfaces import METRICS, WITH_METRIC


def _takes(case):
    return (
        case.get("affinity", "auto") in WITH_METRIC or case.get("metric", METRICS[0]) == METRICS[0]
    )


def _crossed(axes, n):
    cases = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    return [case for case in cases if _takes(case) and is_sensible(n, **case)]


def _unusual(axes, case):
    return {name for name in axes if case[name] != axes[name][0]}


def singly(axes, n):
    """Each kind of data with each graph or metric, and every other option changed alone."""
    main = {"data", "affinity" if "affinity" in axes else "metric"}
    changes = ((case, _unusual(axes, case)) for case in _crossed(axes, n))
    return [case for case, changed in changes if len(changed) == 1 or changed <= main]


def in_pairs(axes, n):
    """A few cases, chosen greedily, in which every two values of different options meet."""
    left = [
        (case, set(combinations(case.items(), 2)) or {(*case.items(),)})
        for case in _crossed(axes, n)
    ]
    chosen = []
    while left:  # each turn removes at least the case that it takes
        case, met = max(left, key=lambda entry: len(entry[1]))
        chosen.append(case)
        left = [(other, unmet) for other, pairs in left if (unmet := pairs - met)]
    return chosen


def fully(axes, n):
    """Every combination of options on the usual data, and the other data in pairs."""
    usual = _crossed({**axes, "data": axes["data"][:1]}, n)
    return usual + [case for case in in_pairs(axes, n) if case not in usual]


CROSSINGS = {"single": singly, "pairs": in_pairs, "full": fully}
