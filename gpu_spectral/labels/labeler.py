"""From a graph to labels: structure first, then the spectrum, then the best candidate."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import block_diag

from ..backends import Array
from ..eigen import Spectrum
from ..numerics.indexing import label_totals
from ..operators.laplacian import Laplacian
from ..progress import Stages
from .automatic.candidates import best_partition, vectors_to_search
from .automatic.coarse import coarsened
from .automatic.count import count_scores, vectors_to_count
from .automatic.partition import MIXED, Contraction, Walk, balance
from .automatic.places import DEBRIS_SHARE, join_by_position, least_rows
from .automatic.regularization import for_trapped_nodes, localization
from .automatic.structure import Positions, Structure
from .classical.kmeans import kmeans_labels
from .classical.rules import RULES
from .spectra import Solver, gap_ratio, has_clear_gap, leading, relative_values

MOST_CLUSTERS = 50  # that are chosen by default
_LEAST_SMALL_CLUSTER = 10  # rows; fewer that stand apart are strays
_STRAY_PART, _FEWEST_ROWS = 10, 3  # but a tenth of all rows is no stray
_AVERAGE_CLUSTER = 100  # nodes, at the least, when their number is not known
_DECISIVE_RATIO = 20
_COMPONENTS = "auto: the components"
_FAR_APART = "auto: k-means, as small clusters stand far apart"
_TINY_ENTRIES, _SMALL_ENTRIES = 2**12, 2**21  # of a block of eigenvectors
_FEW_MORE = 1.5


@dataclass(frozen=True)
class Solved:
    spectrum: Spectrum
    nodes: Array | None = field(repr=False)  # those that it covers; None for all


@dataclass(frozen=True)
class Labeling:
    labels: Array = field(repr=False)  # int32, by node
    solved: Solved
    method: str
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Labeler:
    """Labels one graph for any number of clusters."""

    laplacian: Laplacian  # of the whole graph, with any τ that the user gave
    rule: str  # "auto", or a classical rule
    solver: Solver
    may_regularize: bool
    is_gap_likely: bool  # whether k vectors are worth trying before more
    n_components: int | None
    n_init: int
    positions: Positions | None
    columns: int | None = None  # of the points; None for a given graph

    def count(self, most: int, stages: Stages) -> tuple[int, np.ndarray, Solved | None]:
        """The number of clusters, the score of each number up to `most`, and any pairs to reuse."""
        # Evidence is relative to finer cuts, so a low limit must not hide them.
        searched = max(most, MOST_CLUSTERS)
        # Fragments are judged beside an average cluster, which that could make a single node.
        structure = self._structure(min(searched, max(self.laplacian.size // _AVERAGE_CLUSTER, 1)))
        core, nodes = self._core(structure, searched, None)
        with stages("labels"):
            laplacian = coarsened(core)
        count = self._capped(vectors_to_count(searched, laplacian.size, structure.real))
        spectrum = self.solver.solve(laplacian, count, 0, stages, None)
        spectrum = self._regularized(spectrum, searched // 4 + 1, count, stages) or spectrum
        with stages("labels"):
            walk = Walk(laplacian, core.affinity)
            scores = count_scores(spectrum, walk, searched, self.columns, self.solver.seed)
        if scores[:most].max() <= 1 < most and scores.max() > 1:
            scores[most - 1] = scores.max()  # there are clusters, but more than are allowed
        scores = scores[:most]
        if (least := min(structure.real, most)) > 1:
            # Components are clusters however little the spectrum says.
            scores[least - 1] = max(scores[least - 1], np.nextafter(scores[:least].max(), np.inf))
        solved = Solved(spectrum, nodes) if laplacian is core else None
        return int(scores.argmax()) + 1, scores, solved

    def label(self, k: int, stages: Stages, earlier: Solved | None = None) -> Labeling:
        if self.rule != "auto":
            return self._classical(k, stages, earlier)
        structure = self._structure(k)
        laplacian, nodes = self._core(structure, k, earlier)
        known = None if earlier is None else earlier.spectrum
        with stages("labels"):
            placed = join_by_position(structure, k)
        count = self._first_count(laplacian, k) if placed is None else self._capped(k)
        spectrum = self.solver.solve(laplacian, count, k, stages, known)
        if placed is not None and not _is_outweighed(placed, structure, spectrum, k):
            note = f"{len(structure.sizes):,} components were joined into {k}, nearest first."
            return Labeling(placed, Solved(spectrum, nodes), _COMPONENTS, (note,))
        promoted, notes = 0, []
        if structure.real >= k:
            labels, method = structure.join_evenly(k), _COMPONENTS if k > 1 else "auto: one cluster"
            if structure.real > k:
                notes.append(
                    f"{structure.real:,} components were joined into {k}, to even out sizes."
                )
        else:
            spectrum, labels, rough, method = self._split(spectrum, k, stages)
            if rough is not None and len(sizes := _notable_fragments(structure, k)):
                if (parted := self._part_fragments(structure, sizes, rough, stages)) is not None:
                    structure, solved, labels = parted
                    spectrum, nodes, method = solved.spectrum, solved.nodes, _FAR_APART
                else:
                    labels, promoted = self._promote(
                        structure, sizes, spectrum, labels, rough, stages
                    )
        with stages("labels"):
            labels = structure.complete(labels, k, promoted, self.laplacian.node_weights)
        if strays := structure.fragments - promoted:
            home = "smallest" if self.positions is None else "nearest"
            notes.append(f"{strays:,} small components were each put in the {home} cluster.")
        if (tau := spectrum.laplacian.regularization) != self.laplacian.regularization:
            notes.append(f"Nodes of low degree would take clusters, so regularization={tau:.3g}.")
        return Labeling(labels, Solved(spectrum, nodes), method, tuple(notes))

    def _classical(self, k: int, stages: Stages, earlier: Solved | None) -> Labeling:
        count, known = self.n_components or k, None if earlier is None else earlier.spectrum
        spectrum = self.solver.solve(self.laplacian, count, count, stages, known)
        with stages("labels"):
            labels = RULES[self.rule](leading(spectrum, count), k, self.n_init, self.solver.seed)
        return Labeling(labels, Solved(spectrum, None), self.rule)

    def _capped(self, count: int) -> int:
        return min(count, self.n_components or count)

    def _first_count(self, laplacian: Laplacian, k: int) -> int:
        """A second solve costs as much as if there had been no first, so cheap ones skip it."""
        count = vectors_to_search(k)
        most_entries = _TINY_ENTRIES if self.is_gap_likely else _SMALL_ENTRIES
        is_cheap = laplacian.size * count <= most_entries or count <= _FEW_MORE * k
        return self._capped(count if is_cheap and laplacian.nullity < k else k)

    def _structure(self, k: int) -> Structure:
        return Structure.of(self.laplacian.affinity, self.laplacian.node_weights, k, self.positions)

    def _core(
        self, structure: Structure, k: int, earlier: Solved | None
    ) -> tuple[Laplacian, Array | None]:
        """The Laplacian of the real components, and their nodes."""
        whole, nodes = self.laplacian, structure.core()
        size = whole.size if nodes is None else len(nodes)
        if earlier is not None and earlier.spectrum.laplacian.size == size:  # cores are nested
            return earlier.spectrum.laplacian, nodes
        core = whole
        if nodes is not None:
            weights = None if whole.node_weights is None else whole.node_weights[nodes]
            core = replace(whole, affinity=whole.affinity.restrict(nodes), node_weights=weights)
        if self.may_regularize and structure.real < k and (tau := for_trapped_nodes(core.affinity)):
            core = replace(core, regularization=tau)
        return core, nodes

    def _regularized(self, first: Spectrum, k: int, count: int, stages: Stages) -> Spectrum | None:
        if not self.may_regularize or first.laplacian.regularization:
            return None
        if not (tau := localization(first, k)[1]):
            return None
        laplacian = replace(first.laplacian, regularization=tau)
        return self.solver.solve(laplacian, count, k, stages, None)

    def _split(
        self, spectrum: Spectrum, k: int, stages: Stages
    ) -> tuple[Spectrum, Array, Contraction | None, str]:
        """Labels for the core, and their contraction unless a clear gap left no doubt."""
        first, seed = leading(spectrum, k), self.solver.seed
        with stages("labels"):
            walk, is_local = Walk(spectrum.laplacian), localization(first, k)[0]
            if len(first.pairs.values) == k and not is_local and has_clear_gap(first):
                labels = kmeans_labels(first, k, self.n_init, seed)
                labels = walk.smooth(labels, k, 1, relative_values(first)[-1] > MIXED)
                return spectrum, labels, None, "auto: k-means, as a clear gap follows the vectors"
        count = self._capped(vectors_to_search(k))
        regularized = self._regularized(first, k, count, stages) if is_local else None
        spectrum = regularized or self.solver.solve(spectrum.laplacian, count, k, stages, spectrum)
        with stages("labels"):
            # A small cluster that is real shows best in the first vectors, before any damping.
            known = [kmeans_labels(first, k, self.n_init, seed)] if is_local else []
            used = leading(spectrum, count)
            if known and _is_decisive(first, used, walk.contract(known[0], k)):
                labels = walk.smooth(known[0], k, 1)
                return spectrum, labels, None, _FAR_APART
            labels, contraction = best_partition(used, walk, k, self.n_init, seed, known)
        method = f"auto: the best partition from {len(used.pairs.values)} vectors"
        return spectrum, labels, contraction, method

    def _part_fragments(
        self, structure: Structure, sizes: np.ndarray, core: Contraction, stages: Stages
    ) -> tuple[Structure, Solved, Array] | None:
        """Labels for the core and the fragments together, if they are clear or score better.

        A group with fewer rows than neighbours links to the next, so a fragment can hold several.
        """
        wider, k = replace(structure, real=structure.real + len(sizes)), len(core.sizes)
        if wider.real >= k or sizes[0] < 2 * _LEAST_SMALL_CLUSTER:
            return None
        laplacian, nodes = self._core(wider, k, None)
        spectrum = self.solver.solve(laplacian, self._capped(k), k, stages, None)
        spectrum, labels, rough, _ = self._split(spectrum, k, stages)
        if rough is not None and rough.score() <= core.score():
            return None
        with stages("labels"):
            ranks = structure.ranks
            in_core = (ranks if nodes is None else ranks[nodes]) < structure.real
            parts = Walk(laplacian).contract((2 * labels + in_core).astype("int32"), 2 * k).sizes
        is_straddled = parts.reshape(k, 2).all(axis=1).any()
        if is_straddled or parts[parts > 0].min() < _LEAST_SMALL_CLUSTER:
            return None
        return wider, Solved(spectrum, nodes), labels

    def _promote(
        self,
        structure: Structure,
        sizes: np.ndarray,
        spectrum: Spectrum,
        labels: Array,
        core: Contraction,
        stages: Stages,
    ) -> tuple[Array, int]:
        """Give the largest fragments clusters, if that leaves a clear gap or scores better."""
        from .automatic.merging import merge_pieces  # Numba is slow to import

        backend, k, real = structure.backend, len(core.sizes), structure.real
        if (most := min(len(sizes), k - real)) < k - real:
            _, fewer_labels, doubt, _ = self._split(spectrum, k - most, stages)
            if doubt is None:
                return fewer_labels, most
        volumes = label_totals(
            backend, structure.ranks, self.laplacian.volumes, len(structure.sizes)
        )
        volumes = backend.to_host(volumes[: real + len(sizes)])
        volumes = volumes[real:] * core.links.sum() / volumes[:real].sum()
        if self.positions is not None:  # a few points far from the rest have low degrees
            volumes = np.maximum(volumes, sizes * core.links.sum() / core.sizes.sum())
        best, choice, promoted = core.score(), np.arange(k, dtype="int32"), 0
        for count in range(1, most + 1):
            groups = merge_pieces(core.links, core.sizes, k - count, balance(k), True)
            fewer = core.joined(groups)
            links = block_diag(fewer.links, np.diag(volumes[:count]))
            if (score := Contraction(links, np.r_[fewer.sizes, sizes[:count]]).score()) > best:
                best, choice, promoted = score, groups, count
        return backend.to_device(choice)[labels], promoted


def _is_outweighed(placed: Array, structure: Structure, spectrum: Spectrum, k: int) -> bool:
    """Whether one of the places is only a little debris, while the core holds k clear clusters."""
    first = leading(spectrum, k)
    if structure.real >= k or len(first.pairs.values) < k or not has_clear_gap(first):
        return False
    core_rows = float(structure.sizes[: structure.real].sum())
    return least_rows(structure, placed, k) < DEBRIS_SHARE * core_rows / k


def _notable_fragments(structure: Structure, k: int) -> np.ndarray:
    """The sizes of the fragments that may be clusters. Those much like a crowd are debris."""
    if not structure.fragments:
        return np.empty(0)
    sizes = structure.backend.to_host(structure.sizes[structure.real : structure.real + k + 1])
    crowd = sizes[k] if len(sizes) > k else 0
    if crowd >= _LEAST_SMALL_CLUSTER:
        return np.empty(0)
    return sizes[sizes >= max(_LEAST_SMALL_CLUSTER, 2 * crowd)]


def _is_decisive(first: Spectrum, more: Spectrum, clusters: Contraction) -> bool:
    """Whether the first vectors part small clusters by a chasm, and no later gap offers better."""
    k, count = len(first.pairs.values), len(more.pairs.values)
    least = np.clip(clusters.sizes.sum() // _STRAY_PART, _FEWEST_ROWS, _LEAST_SMALL_CLUSTER)
    return (
        len(clusters.sizes) == k
        and clusters.sizes.min() >= least
        and gap_ratio(first) > _DECISIVE_RATIO
        and not any(
            has_clear_gap(leading(more, later)) for later in range(k + 1, min(2 * k, count))
        )
    )
