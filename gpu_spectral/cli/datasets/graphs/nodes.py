"""Numbers an edge list's nodes, however their ids are spelled."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError, quote
from ...readers.numbers import is_text
from ...readers.table import Table


def number_nodes(table: Table, source: int, target: int) -> tuple[np.ndarray, pa.Array]:
    """The (edges, 2) node numbers, and the nodes' ids."""
    sides = [table.column(source), table.column(target)]
    if (numbers := _small_numbers(sides)) is not None:
        # Such ids are their own codes, so nothing needs hashing.
        ends, order = _by_first_appearance(numbers, int(numbers.max()) + 1)
        return ends, pa.array(order).cast(sides[0].type)
    if sides[0].type != sides[1].type or not pa.types.is_integer(sides[0].type):
        sides = [side.cast(pa.large_string()).fill_null("") for side in sides]
    both = pa.chunked_array(sides[0].chunks + sides[1].chunks)
    encoded = pc.dictionary_encode(both, null_encoding="encode").combine_chunks()
    codes, nodes = encoded.indices.to_numpy().reshape(2, -1).T.ravel(), encoded.dictionary

    def refuse(bad: np.ndarray, fault: str) -> None:
        if len(places := np.flatnonzero(bad[codes])):
            node = quote(nodes[int(codes[places[0]])])
            raise InputError(f"{table.locate(int(places[0]) // 2)} {fault.format(node)}")

    if is_text(nodes):
        nodes = pc.utf8_trim_whitespace(nodes)
        refuse(pc.equal(nodes, "").to_numpy(False), "lacks a node")
        whole = pc.match_substring_regex(nodes, r"^-?[0-9]+(\.0*)?$").to_numpy(False)
        if whole.all():
            nodes = pc.list_element(pc.split_pattern(nodes, "."), 0)
        elif whole[codes].mean() > 0.9 and np.count_nonzero(~whole) <= max(2, len(whole) // 1000):
            refuse(~whole, "has the node {}, but the others are whole numbers")
        elif (numbers := _all_numbers(nodes)) is not None:
            # NumPy saves whole numbers as 1.000e+00.
            inexact = (np.floor(numbers) != numbers) | (abs(numbers) >= 2**53)
            refuse(inexact, "has the fraction {} for a node. Without --graph, rows are points")
            nodes = pa.array(numbers.astype(np.int64)).cast(pa.string())
        merged = pc.dictionary_encode(_composed(nodes))
        codes, nodes = merged.indices.to_numpy()[codes], merged.dictionary
    else:
        refuse(nodes.is_null().to_numpy(False), "lacks a node")
    ends, order = _by_first_appearance(codes, len(nodes))
    return ends, nodes.take(order)


def _small_numbers(sides: list[pa.ChunkedArray]) -> np.ndarray | None:
    """Each edge's two ids in turn, if all are plainly written numbers with few gaps."""
    for side in sides:
        if side.null_count or side.type != sides[0].type:
            return None
        if is_text(side):
            length = pc.binary_length(side)
            padded = pc.and_(pc.starts_with(side, "0"), pc.greater(length, 1))
            is_plain = pc.all(pc.and_not(pc.ascii_is_decimal(side), padded)).as_py()
            if not is_plain or pc.max(length).as_py() > 18:
                return None
        elif not pa.types.is_integer(side.type):
            return None
    numbers = np.column_stack([side.cast(pa.int64(), safe=False) for side in sides]).ravel()
    return numbers if numbers.min() >= 0 and numbers.max() <= len(numbers) else None


def _by_first_appearance(codes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The (edges, 2) node numbers, and each node's code. Codes that no edge uses are no nodes."""
    first = np.full(count, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    order = codes[np.sort(first[first < len(codes)])]
    rank = np.empty(count, np.int32)
    rank[order] = np.arange(len(order))
    return rank[codes].reshape(-1, 2), order


def _all_numbers(nodes: pa.Array) -> np.ndarray | None:
    try:
        return nodes.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _composed(nodes: pa.Array) -> pa.Array:
    """In Unicode's NFC, for which older versions of Arrow give NFD."""
    if pc.all(pc.string_is_ascii(nodes)).as_py():
        return nodes
    return pa.array([unicodedata.normalize("NFC", node) for node in nodes.to_pylist()], nodes.type)


def lookalikes(nodes: pa.Array) -> str:
    """Two ids that may be one name typed in two ways, or nothing."""
    if not is_text(nodes) or pc.all(pc.ascii_is_decimal(nodes)).as_py():
        return ""
    plain = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(nodes, "NFKC")), ".")
    codes = pc.dictionary_encode(plain).indices.to_numpy()
    twins = np.flatnonzero(codes == np.bincount(codes).argmax())[:2]
    return " and ".join(map(quote, nodes.take(twins))) if len(twins) > 1 else ""
