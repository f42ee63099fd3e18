"""What each public parameter accepts, whichever function or estimator takes it."""

import inspect
import math
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import fields
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..affinity.kinds import KINDS, kind_of
from ..affinity.recipe import GraphOptions
from ..eigen import SOLVERS
from ..labels.classical.rules import RULES
from ..neighbors import METRICS
from ..neighbors.search import METHODS
from ..operators.laplacian import KINDS as LAPLACIANS

# One acceptable form of a value: its description, and a test for it.
Form = tuple[str, Callable[[Any], bool]]


def _one_of(names: Collection[str], *unlisted: str) -> Form:
    described = ", ".join(map(repr, names))
    return described, lambda value: isinstance(value, str) and (value in names or value in unlisted)


def _is_number(value: Any, kind: type) -> bool:
    try:
        return isinstance(value, kind) and not isinstance(value, bool) and math.isfinite(value)  # type: ignore[arg-type]
    except OverflowError:  # an integer that no float holds
        return False


NONE: Form = "None", lambda value: value is None
AUTO = _one_of(["auto"])
FLAG: Form = "True or False", lambda value: isinstance(value, bool | np.bool_)
COUNT: Form = "an integer of 1 or more", lambda value: _is_number(value, Integral) and value >= 1
NUMBER: Form = "a finite number", lambda value: _is_number(value, Real)
POSITIVE: Form = "a number above 0", lambda value: _is_number(value, Real) and value > 0
NON_NEGATIVE: Form = "a number of 0 or more", lambda value: _is_number(value, Real) and value >= 0

FORMS: dict[str, tuple[Form, ...]] = {
    "affinity": (_one_of(KINDS), ("a callable", callable)),
    "assign_labels": (AUTO, _one_of(RULES)),
    "coef0": (NUMBER,),
    "degree": (NON_NEGATIVE,),
    "device": (("'auto', 'cpu', 'cuda' or 'cuda:N'", lambda value: isinstance(value, str)),),
    "drop_first": (FLAG,),
    "eigen_solver": (_one_of(SOLVERS), NONE),
    "eigen_tol": (AUTO, NON_NEGATIVE),
    "epsilon": (POSITIVE, NONE),
    "gamma": (NON_NEGATIVE, NONE),
    "k": (COUNT,),
    "kernel_params": (("a dict", lambda value: isinstance(value, dict)), NONE),
    "kind": (_one_of(LAPLACIANS),),
    "laplacian": (_one_of(LAPLACIANS),),
    "max_clusters": (COUNT, NONE),
    "metric": (_one_of((*METRICS, "precomputed"), "l1", "l2", "cityblock"),),
    "n_clusters": (COUNT,),
    "n_components": (COUNT, NONE),
    "n_init": (COUNT,),
    "n_jobs": (("an integer but 0", lambda value: _is_number(value, Integral) and value), NONE),
    "n_landmarks": (COUNT, NONE),
    "n_neighbors": (COUNT, NONE),
    "neighbors": (_one_of(METHODS),),
    "norm_laplacian": (FLAG,),
    "random_state": (
        (
            "an integer from 0 to 2³² − 1",
            lambda value: _is_number(value, Integral) and 0 <= value < 2**32,
        ),
        (
            "a NumPy RandomState or Generator",
            lambda value: isinstance(value, np.random.RandomState | np.random.Generator),
        ),
        NONE,
    ),
    "regularization": (AUTO, NON_NEGATIVE, NONE),
    "self_loops": (FLAG,),
    "verbose": (FLAG, ("an integer", lambda value: _is_number(value, Integral))),
}


def check_option(name: str, value: Any, *forms: Form) -> None:
    if not any(accepts(value) for _, accepts in forms):
        choices = ", or ".join(description for description, _ in forms)
        raise ValueError(f"{name} must be {choices}; got {value!r}.")


def check_options(**values: Any) -> None:
    for name, value in values.items():
        check_option(name, value, *FORMS[name])


def warn_if_unused(
    owner: Callable[..., Any],
    values: dict[str, Any],
    names: Iterable[str],
    context: str,
    stacklevel: int = 2,
) -> list[str]:
    """Warn of those `names` that differ from `owner`'s defaults, and return what was said.

    It is no error, because a search over a grid sets parameters that only some graphs have.
    """
    defaults = _parameters_of(owner)
    changed = [
        f"{name}={values[name]!r}"
        for name in names
        if name in values and values[name] not in (None, {}, defaults[name].default)
    ]
    if not changed:
        return []
    message = f"{' and '.join(changed)} had no effect with {context}."
    warnings.warn(message, stacklevel=stacklevel + 1)
    return [message]


def warn_if_graph_ignores(
    owner: Callable[..., Any], values: dict[str, Any], options: GraphOptions, stacklevel: int = 2
) -> list[str]:
    name, kind = kind_of(options)
    unused = [field.name for field in fields(options) if field.name not in ("affinity", *kind.uses)]
    return warn_if_unused(owner, values, unused, f"affinity={name!r}", stacklevel + 1)


@cache
def _parameters_of(owner: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(owner).parameters


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
