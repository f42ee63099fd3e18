"""Merging the pieces of a small contracted graph. Importing this loads Numba."""

import numpy as np

from ...backends.cpu.jit import kernel

_MOST_SWEEPS = 10


@kernel
def _lost_entropy(first: float, second: float) -> float:
    """What joining clusters with these positive shares takes from the entropy of all shares."""
    return first * np.log1p(second / first) + second * np.log1p(first / second)


@kernel
def _join(links: np.ndarray, groups: np.ndarray, kept: int, gone: int) -> None:
    for other in range(len(links)):
        links[kept, other] += links[gone, other]
        links[gone, other] = 0
    for other in range(len(links)):
        links[other, kept] += links[other, gone]
        links[other, gone] = 0
        if groups[other] == gone:
            groups[other] = kept


@kernel
def _cut(links: np.ndarray, groups: np.ndarray) -> float:
    total = 1.0
    for first in range(len(links)):
        for second in range(len(links)):
            total += links[first, second] * (groups[first] != groups[second])
    return total


@kernel
def _merge(links: np.ndarray, shares: np.ndarray, k: int, balance: float) -> np.ndarray:
    """Overwrites its arrays. With no balance, merges go by link weight per entropy lost."""
    groups = np.arange(len(links))
    cut = _cut(links, groups)
    for _ in range(len(links) - k):
        best, kept, gone = -np.inf, -1, -1
        for first in range(len(links)):
            for second in range(first):
                link = links[first, second]
                if link > 0:
                    lost = _lost_entropy(shares[first], shares[second])
                    gain = link / lost
                    if balance > 0:
                        gain = np.log(cut / max(cut - 2 * link, 1.0)) - balance * lost
                    if gain > best:
                        best, kept, gone = gain, first, second
        if kept < 0:  # no links are left, so the two smallest join
            gone = _smallest(shares, groups, -1)
            kept = _smallest(shares, groups, gone)
        cut = max(cut - 2 * links[kept, gone], 1.0)
        shares[kept] += shares[gone]
        _join(links, groups, kept, gone)
    return groups


@kernel
def _smallest(shares: np.ndarray, groups: np.ndarray, excluded: int) -> int:
    best = -1
    for piece in range(len(shares)):
        is_open = groups[piece] == piece and piece != excluded
        if is_open and (best < 0 or shares[piece] < shares[best]):
            best = piece
    return best


@kernel
def _move(links: np.ndarray, shares: np.ndarray, groups: np.ndarray, balance: float) -> None:
    """Move single pieces between linked groups while that helps."""
    count, cut = len(links), _cut(links, groups)
    totals, members, pulls = np.zeros(count), np.zeros(count), np.zeros(count)
    for piece in range(count):
        totals[groups[piece]] += shares[piece]
        members[groups[piece]] += 1
    for _ in range(_MOST_SWEEPS):
        has_moved = False
        for piece in range(count):
            home, share = groups[piece], shares[piece]
            if members[home] == 1:
                continue
            pulls[:] = 0
            for other in range(count):
                pulls[groups[other]] += links[piece, other] * (other != piece)
            freed = _lost_entropy(max(totals[home] - share, 1e-300), share)
            best, target = 1e-9, home
            for group in range(count):
                if pulls[group] > 0 and group != home:
                    gain = np.log(cut / max(cut + 2 * (pulls[home] - pulls[group]), 1.0))
                    gain += balance * (freed - _lost_entropy(totals[group], share))
                    if gain > best:
                        best, target = gain, group
            has_moved |= target != home
            cut = max(cut + 2 * (pulls[home] - pulls[target]), 1.0)
            totals[home] -= share
            totals[target] += share
            members[home] -= 1
            members[target] += 1
            groups[piece] = target
        if not has_moved:
            break


def _shares(sizes: np.ndarray) -> np.ndarray:
    return np.maximum(sizes / sizes.sum(), 1e-100)


def merge_pieces(
    links: np.ndarray, sizes: np.ndarray, k: int, balance: float, by_ratio: bool = False
) -> np.ndarray:
    """Each piece's group among k, for a low log(cut) − balance · entropy of the sizes.

    Merges are greedy in that objective, or with `by_ratio` in link weight per entropy lost.
    """
    groups = _merge(links.copy(), _shares(sizes), k, 0.0 if by_ratio else balance)
    _move(links, _shares(sizes), groups, balance)
    return np.unique(groups, return_inverse=True)[1].astype(np.int32)


@kernel
def bottlenecks(links: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Entry k is the log narrowness of the link whose merge takes k clusters to k − 1.

    A cluster's width is the heaviest link merged inside it, and starts from `widths`. The pair
    whose link is widest beside its narrower cluster merges first. As in every cut, one mean
    link is added before it is judged.
    """
    links, widths, groups = links.copy(), widths.copy(), np.arange(len(links))
    narrowness = np.zeros(len(links) + 1)
    for count in range(len(links), 1, -1):
        best, kept, gone = -1.0, 0, 0
        for first in range(len(links)):
            for second in range(first):
                ratio = (links[first, second] + 1e-3) / min(widths[first], widths[second])
                if groups[first] == first and groups[second] == second and ratio > best:
                    best, kept, gone = ratio, first, second
        link = links[kept, gone]
        narrowness[count] = np.log(min(widths[kept], widths[gone]) / (link + 1))
        widths[kept] = max(widths[kept], widths[gone], link)
        _join(links, groups, kept, gone)
    return narrowness
