"""Long work as a series of short launches.

On a card that drives a display, the system ends a launch that takes seconds. And Ctrl-C is noticed
only between waits, each of which lasts until all the queued launches are done.
"""

from typing import Any

from .launch import Instantiation
from .runtime import cp, device_limits

TURN_SECONDS = 0.2
_TURNS_BETWEEN_WAITS = 4


def launch_in_turns(
    kernel: Instantiation,
    blocks: int,
    threads: int,
    *arguments: Any,
    block_seconds: float,
    together: int,
    shared: int = 0,
) -> None:
    """Launch a kernel whose last parameter is the number of the launch's first block.

    A multiprocessor of a modest card takes about `block_seconds` for a block. Each gets a multiple
    of `together` blocks in a turn, so that few are idle at its end.
    """
    waves = max(1, int(TURN_SECONDS / (together * block_seconds + 1e-9)))
    step = waves * together * device_limits().multiprocessors
    for turn, first in enumerate(range(0, blocks, step)):
        if turn and turn % _TURNS_BETWEEN_WAITS == 0:
            cp.cuda.get_current_stream().synchronize()
        kernel(min(step, blocks - first), threads, *arguments, first, shared=shared)
