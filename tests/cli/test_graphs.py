"""Edge lists and adjacency matrices."""

import numpy as np
import pandas as pd
import pytest

from gpu_spectral.cli.errors import InputError

EDGES = [(7, 3, 2.5), (3, 9, 1.5), (9, 7, 4.0), (9, 10**20, 0.5), (10**20, 4, 3.0), (4, 3, 1.0)]
NODES = ["7", "3", "9", str(10**20), "4"]
WEIGHTS = np.zeros((5, 5))
for u, v, w in EDGES:
    WEIGHTS[NODES.index(str(u)), NODES.index(str(v))] = w
WEIGHTS += WEIGHTS.T


def listed(form, edges=EDGES):
    return "".join(form.format(*edge, n) + "\n" for n, edge in enumerate(edges))


WEIGHTED = {
    "spaces": listed("{} {} {}"),
    "comments": "# A graph\n% Nodes: 5 Edges: 6\n" + listed("{}\t{}\t{}") + "#1\t2\t3\n# end\n",
    "header": "source,target,weight\n" + listed("{},{},{}"),
    "other names": "who;whom;calls\n" + listed("{};{};{}").replace(".", ","),
    "reordered": "Weight,Target,Type,Source\n" + listed("{2},{1},Undirected,{0}"),
    "pandas index": ",u,v,weight\n" + listed("{3},{0},{1},{2}"),
    "both directions": listed("{0} {1} {2}\n{1} {0} {2}"),
    "some in both directions": listed("{} {} {}") + "3 7 2.5\n",
    "repeats add up": listed("{} {} {}").replace("7 3 2.5", "7 3 2\n7 3 0.5"),
    "float ids": listed("{},{}.0,{}"),
    "times": listed("{} {} {} 1700000000"),
    "NetworkX": listed("{} {} {{'colour': 'red', 'weight': {}}}"),
    "count line": "5 6\n" + listed("{} {} {}"),
    "shape line": "5 5 6\n" + listed("{} {} {}"),
    "counts on two lines": "5\n6\n" + listed("{} {} {}"),
    "padded count line": "5,6,\n" + listed("{},{},{}"),
    "units": "source,target,weight\n,,kg\n" + listed("{},{},{}"),
    "adjacency": pd.DataFrame(WEIGHTS, NODES, NODES).to_csv(),
}
UNWEIGHTED = {
    "plain": listed("{} {}"),
    "title": "My network\n\n" + listed("{},{}"),
    "quoted empty row": listed("{} {}") + '""\n',
    "count line": "5 6\n" + listed("{} {}"),
    "count line under a comment": "# nodes edges\n5 6\n" + listed("{} {}"),
    "edges, then nodes": "6 5\n" + listed("{} {}"),
    "count of half the lines": "5 6\n" + listed("{0} {1}\n{1} {0}"),
    "closing comments": listed("{0} {1} # edge {3}"),
    "a long preamble": "#about the graph\n" * 300 + listed("{} {}"),
    "CRLF and trailing tabs": listed("{}\t{}\t\r"),
    "repeats": listed("{} {}") + "7 3\n",
    "NetworkX": listed("{} {} {{}}"),
    "times": "a,b,timestamp\n" + listed("{},{},{}"),
    "unnamed times": listed("{} {} 1700000000"),
}


@pytest.mark.parametrize("variant", WEIGHTED)
def test_weighted_variants(read, variant):
    dataset = read(WEIGHTED[variant], graph=True)
    assert dataset.id_list == NODES
    np.testing.assert_array_equal(dataset.matrix + np.zeros((5, 5)), WEIGHTS)


@pytest.mark.parametrize("variant", UNWEIGHTED)
def test_unweighted_variants(read, variant):
    dataset = read(UNWEIGHTED[variant], graph=True)
    assert dataset.id_list == NODES
    np.testing.assert_array_equal(dataset.matrix.toarray(), WEIGHTS > 0)


@pytest.mark.parametrize("header", ["", "from,to\n", "gene1,gene2\n", "Trade\n\nSource,Target\n"])
def test_text_ids(read, header):
    edges = 'New York,NA\nNA,"Lé, M"\n"Le\u0301, M", New York\n007,7\n7,NA\n'
    dataset = read(header + edges, graph=True)
    assert dataset.id_list == ["New York", "NA", "Lé, M", "007", "7"]
    assert dataset.matrix.nnz == 10


def test_decimal_commas_after_text_ids(read):
    dataset = read("Ann;Bob;1151,65\nBob;ann;2,5\nAnn;Cy;30,25\n", graph=True)
    assert (dataset.id_list, dataset.matrix[0, 1]) == (["Ann", "Bob", "ann", "Cy"], 1151.65)
    assert dataset.facts["ids"].startswith("'Ann' and 'ann'")


@pytest.mark.parametrize(
    ("content", "nodes"),
    [
        ("1.0e+00 2.0e+00\n2.0e+00 3.0e+01\n", ["1", "2", "30"]),
        ("3 0\n0 5\n5 3\n1 0\n", ["3", "0", "5", "1"]),
        ("1 01\n01 2\n2 1\n", ["1", "01", "2"]),
        ("src dst\n1 2\n2 3\n", ["1", "2", "3"]),
        ("1 2 1 9\n2 3 1 9\n3 4 1 9\n4 1 1 9\n", ["1", "2", "3", "4"]),
        ("home,end\nend,start\nstart,home\n", ["home", "end", "start"]),
    ],
)
def test_edge_lists_that_resemble_something_else(read, content, nodes):
    assert read(content, graph=True).id_list == nodes


RING = "1 2\n2 3\n3 4\n4 5\n5 1\n"


@pytest.mark.parametrize(
    ("content", "nodes", "edges"),
    [
        ("5 5\n" + RING, "12345", 5),
        ("9 6\n" + RING + "1 3\n", "12345", 6),  # four nodes have no edge
        ("4 4\n0 1\n1 2\n2 3\n3 0\n", "0123", 4),
        ("3 3\na b\nb c\nc a\n", "abc", 3),
        ("2 5\n" + RING, "25134", 6),  # too few nodes, so it is an edge
        ("5 3\n" + RING, "53124", 6),
    ],
)
def test_a_count_line_is_told_from_an_edge(read, content, nodes, edges):
    dataset = read(content, graph=True)
    assert (dataset.id_list, dataset.matrix.nnz) == (list(nodes), 2 * edges)


@pytest.mark.parametrize("content", ["5 4\n4 3\n3 2\n2 1\n1 0\n", "5 8\n" + RING])
def test_a_line_that_could_be_counts_or_an_edge_is_left_to_the_user(read, content):
    with pytest.raises(InputError, match=r"line 1, '5 .', could be an edge.*--header"):
        read(content, graph=True)
    assert [read(content, graph=True, header=header).rows for header in (True, False)] == [5, 6]


@pytest.mark.parametrize("content", ["8 6\n0 8\n3 0\n3 2\n", "11 3\n7 2\n4 1\n8 0\n"])
def test_a_loose_agreement_with_a_few_edges_drops_none(read, content):
    with pytest.raises(InputError, match="could be an edge"):
        read(content, graph=True)


def test_hashtags_are_nodes(read):
    dataset = read("# tags\n#a,#b\n#b,#c\n#c,d\nd,#a\n", graph=True)
    assert dataset.id_list == ["#a", "#b", "#c", "d"]


def test_a_directed_matrix_is_averaged_with_its_mirror(read):
    dataset = read(pd.DataFrame(np.triu(WEIGHTS)).to_csv(index=False, header=False), graph=True)
    np.testing.assert_array_equal(dataset.matrix, WEIGHTS / 2)
    assert "direction" in dataset.facts


@pytest.mark.parametrize("transpose", [False, True])
def test_an_array_of_edges(read, tmp_path, transpose):
    edges = np.array([[5, 2**60], [2**60, 1], [1, 5], [1, 8]])
    np.save(tmp_path / "edges.npy", edges.T if transpose else edges)
    dataset = read(tmp_path / "edges.npy", graph=True)
    assert dataset.id_list == [5, 2**60, 1, 8]
    assert dataset.matrix.sum(axis=1).tolist() == [2, 2, 3, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (listed("{} {} {}") + "1 2 -3\n", "line 7 has the negative weight -3"),
        (listed("{},{},{}") + "1,2,\n", "line 7 has no weight"),
        (listed("{} {} {}") + "1 2 heavy\n", "line 7: 'heavy'"),
        (listed("{} {} {}") + "1 2\n", "line 7 has 2 fields"),
        (listed("{},{}") + "1,\n", "line 7 lacks a node"),
        (
            listed("{},{}") * 3 + "source,target\n" + listed("{},{}"),
            "line 19 has the node 'source'",
        ),
        ("0.5,1.5\n2.5,3.5\n1.5,0.1\n", "line 1 has the fraction '0.5'"),
        ("a,b,distance\n" + listed("{},{},{}"), "distances"),
        ("person,friend\nAnn,Bob\nBob,Cy\nCy,Ann\n", "--header"),
        ("A binds B\nB binds C\nC stops A\nD binds A\n", "--columns 1,3"),
        (listed("{}"), "two columns"),
        ("0,1,0,2,1\n1,0,,2,1\n" + "0,1,0,1,1\n" * 3, "row 2 .* missing value"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, graph=True)


def test_an_edge_list_without_the_flag_suggests_it(read):
    with pytest.raises(InputError, match="--graph"):
        read("# FromNodeId\tToNodeId\n" + listed("{}\t{}"))
