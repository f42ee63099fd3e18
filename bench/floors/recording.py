"""Recording the work of a fit, primitive by primitive and stage by stage."""

import inspect
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from unittest import mock

from bench.floors.ceilings import Work
from gpu_spectral.backends import Backend
from gpu_spectral.progress import Stages

GROUPS = [
    name for name, kind in inspect.get_annotations(Backend).items() if "Primitives" in str(kind)
]


@dataclass(frozen=True)
class Entry:
    stage: str
    name: str
    work: Work


class Intercepted:
    """A group of primitives, each called as call(its name, itself, *its arguments)."""

    def __init__(self, group, call):
        self._group, self._call = group, call

    def __getattr__(self, name):
        member = getattr(self._group, name)
        return partial(self._call, name, member) if callable(member) else member


@contextmanager
def intercepting(backend, call, source=None):
    """Send the backend's primitives, or those of `source`, to call(group, name, primitive, ...)."""
    with ExitStack() as stack:
        for group in GROUPS:
            wrapper = Intercepted(getattr(source or backend, group), partial(call, group))
            stack.enter_context(mock.patch.object(backend, group, wrapper))
        yield


class Recording:
    """Work outside the stages of a fit counts as "input"."""

    def __init__(self, costs):
        self.costs, self.entries, self._stage = costs, [], "input"

    def add(self, name, work):
        self.entries.append(Entry(self._stage, name, work))

    def call(self, group, name, primitive, /, *arguments, **keywords):
        result = primitive(*arguments, **keywords)
        self.add(f"{group}.{name}", self.costs.of(group, name, result, *arguments, **keywords))
        return result

    @contextmanager
    def watching(self, backend):
        timed = Stages.__call__

        @contextmanager
        def stage(stages, name):
            outer, self._stage = self._stage, name
            with timed(stages, name):
                yield
            self._stage = outer

        with intercepting(backend, self.call), mock.patch.object(Stages, "__call__", stage):
            yield self

    def total(self):
        return sum((entry.work for entry in self.entries), Work())

    def seconds_by(self, field, ceilings):
        """The least time of the kernels, by "stage" or by "name"."""
        seconds = defaultdict(float)
        for entry in self.entries:
            seconds[getattr(entry, field)] += ceilings.seconds(entry.work)
        return dict(seconds)
