"""k-means in the array code that CuPy and PyTorch have in common, since neither ships one."""

import numpy as np

_RESTARTS = 10
_TRIALS = 4
_SAMPLE_ROWS = 4096
_MOST_STEPS = 100
_TOLERANCE = 1e-4


def kmeans(xp, upload, points, k):
    """Greedy k-means++ restarts, all at once on a sample. The best is finished on all the rows."""
    rng = np.random.default_rng(0)
    points = points / abs(points).max()
    sample = points[upload(rng.choice(len(points), min(len(points), _SAMPLE_ROWS), replace=False))]
    one_hot = upload(np.eye(k, dtype=np.float32))
    centers, inertia, _ = _lloyd(xp, sample, _seeds(xp, upload, rng, sample, k), one_hot)
    return _lloyd(xp, points, centers[inertia.argmin()][None], one_hot)[2][0]


def _squared_distances(points, centers):
    """(runs, rows, k), from (runs, k, d) centres."""
    lengths = (points * points).sum(1)[:, None] + (centers * centers).sum(2)[:, None, :]
    return lengths - 2 * (points @ centers.swapaxes(1, 2))


def _seeds(xp, upload, rng, points, k):
    runs, chosen = upload(np.arange(_RESTARTS)), []
    uniforms = upload(rng.random((k, _RESTARTS, 1, _TRIALS), dtype=np.float32))
    gaps = upload(np.full((_RESTARTS, len(points), 1), 4 * points.shape[1], np.float32))
    for uniform in uniforms:
        running = gaps.cumsum(1)
        nominees = (running < uniform * running[:, -1:]).sum(1)
        trials = xp.minimum(gaps, abs(_squared_distances(points, points[nominees])))
        best = trials.sum(1).argmin(1)
        gaps = trials.swapaxes(1, 2)[runs, best][:, :, None]
        chosen.append(points[nominees[runs, best]])
    return xp.stack(chosen, 1)


def _lloyd(xp, points, centers, one_hot):
    before = np.inf
    for _ in range(_MOST_STEPS):
        distances = _squared_distances(points, centers)
        labels, inertia = distances.argmin(2), xp.amin(distances, 2).sum(1)
        if (total := float(inertia.sum())) >= before * (1 - _TOLERANCE):
            break
        before, members = total, one_hot[labels].swapaxes(1, 2)
        sizes = members.sum(2)[:, :, None]
        centers = xp.where(sizes > 0, members @ points / sizes.clip(1, None), centers)
    return centers, inertia, labels
