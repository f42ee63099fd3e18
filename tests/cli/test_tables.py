"""Text tables as people save them give the clean file's numbers, or a message with the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.decomposition import PCA

from gpu_spectral.cli.datasets.scaling import rescale, unit_mismatch
from gpu_spectral.cli.errors import InputError

rng = np.random.default_rng(0)
VALUES = np.column_stack([rng.normal(size=(30, 2)).round(2), rng.integers(1000, 9000, 30)])
NAMES = [f"n{row}" for row in range(30)]
HEADER = "name,width,height,mass\n"
BODY = "".join(f"{n},{w},{h},{m:.0f}\n" for n, (w, h, m) in zip(NAMES, VALUES, strict=True))
CLEAN = HEADER + BODY
LINES = CLEAN.splitlines()


def each_line(change, lines=LINES):
    return "".join(change(line) + "\n" for line in lines)


def inserted(line, at=5):
    return "\n".join([*LINES[:at], line, *LINES[at:]]) + "\n"


EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "clean": CLEAN,
    "no header": BODY,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": each_line(lambda line: "".join(f"{cell:>9}" for cell in line.split(",")) + " "),
    "doubled tabs": CLEAN.replace(",", "\t").replace("n3\t", "n3\t\t"),
    "a space among tabs": CLEAN.replace(",", "\t").replace("n3\t", "n3 "),
    "decimal commas": EUROPEAN,
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "quoted decimal commas": each_line(
        lambda line: '"' + line.replace(";", '","') + '"', EUROPEAN.splitlines()
    ),
    "thousands": HEADER + each_line(lambda line: f'{line[:-4]}"{line[-4]},{line[-3:]}"', LINES[1:]),
    "European thousands": each_line(lambda s: f"{s[:-3]}.{s[-3:]}", EUROPEAN.splitlines()),
    "currency": HEADER + each_line(lambda line: f"{line[:-4]}${line[-4:]}", LINES[1:]),
    "typographic minus": CLEAN.replace("-", "−"),
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark and no header": "\ufeff" + BODY,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "spaces after commas": CLEAN.replace(",", ", "),
    "quotes after spaces": each_line(lambda line: '"' + line.replace(",", '", "') + '"'),
    "trailing separators": each_line(lambda line: line + ","),
    "trailing separators in rows": HEADER + each_line(lambda line: line + ",", LINES[1:]),
    "trailing separator in header": HEADER.replace("\n", ",\n") + BODY,
    "blank line": inserted(""),
    "blank line under header": inserted("", 1),
    "line of spaces": inserted("   "),
    "empty rows": inserted(",,,") + ",,,\n\n",
    "comment": inserted("# checked"),
    "comment with commas": inserted("# one, two, three, four"),
    "title": "Survey of 2020\n" + CLEAN,
    "title as wide as the table": "Our survey of 2020s\n" + CLEAN.replace(",", " "),
    "title and blank": "Survey\n\n" + CLEAN,
    "title and no header": "Survey,,,\n,,,\n" + BODY,
    "padded title": "Survey,,,\n,,,\n" + CLEAN,
    "metadata": "Exported,2020-01-01\nRows,30\n\n" + CLEAN,
    "groups above names": ",size,size,\n" + CLEAN,
    "units": inserted(",cm,cm,g", 1),
    "units in every column": inserted("text,cm,kg/m³,°C", 1),
    "units above": inserted("-,mm,in,lbs", 0),
    "units in brackets": inserted("[tag],[span],[rod],[stone]", 1),
    "dashes for units": inserted(",-,-,-", 1),
    "Markdown": each_line(
        lambda line: f"| {line.replace(',', ' | ')} |", inserted("---,--:,---,---", 1).splitlines()
    ),
    "one unit": inserted(",,,kg", 1),
    "types and units": HEADER + "string,float,float64,int\n,m s-1,1,%\n" + BODY,
    "fewer units than blanks": inserted("(cm),(g)", 1).replace(",", " "),
    "commented units": "# " + HEADER + "# -,cm,mm,g\n" + BODY,
    "count line": "30 3\n" + BODY.replace(",", " "),
    "padded count line": "30,4,,\n" + BODY,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "code fence": "```csv\n" + CLEAN + "```\n",
    "commented header": "# " + CLEAN,
    "R row names": CLEAN.replace("name,", '"",', 1),
    "R short header": CLEAN.replace("name,", "", 1).replace(",", " "),
    "years for names": "name,1990,2000,2010\n" + BODY,
    "pandas default names": ",0,1,2\n" + BODY,
    "totals": CLEAN + "Total,1,2,3\n",
    "line break in text": each_line(lambda line: line + ',"two\nlines"'),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("variant", SAME)
def test_variants_give_the_clean_table(read, variant):
    dataset = read(SAME[variant])
    np.testing.assert_array_equal(dataset.matrix, VALUES)
    assert dataset.id_list == NAMES


REFUSED = {
    "stray word": (inserted("x,1,oops,3"), "line 6: 'oops' in column 'height' is not a number"),
    "stray in the first row": ("1,oops\n" + "2,3.5\n" * 9, "line 1: 'oops'"),
    "stray under the header": ("a,b\nx,oops\n" + "y,3.5\n" * 9, "line 2: 'oops'"),
    "stray after skipped lines": (
        'T\n\na,b,c\n1,2,"x\ny"\n\n  \n# c\n3,4,z\n5,six,w\n7,8,v\n',
        "line 10: 'six'",
    ),
    "stray past the sample": (CLEAN + BODY * 100 + "x,1,2,many\n", "line 3032: 'many'"),
    "spreadsheet error": ("a,b\n1,2\n3,4\n#REF!,5\n", "line 4: '#REF!'"),
    "mixed decimal marks": (EUROPEAN + "x;1.25;2;3\n", "line 32: '1.25'.*decimal mark"),
    "one percentage": (inserted("x,1,12%,3"), "line 6: '12%'"),
    "bracketed negatives": ("a,b\n1,(2.5)\n7,(1.5)\n3,4.5\n", r"line 2: '\(2.5\)'"),
    "ambiguous comma": ("a;b\n1,234;5\n2,345;6\n", "line 2: '1,234'.*--decimal"),
    "one column of decimal commas": ("x\n1,5\n2,25\n3,5\n", "--sep"),
    "one bare column of decimal commas": ("1,5\n2,05\n3,5\n", "'2,05' looks like one number"),
    "infinity": (inserted("x,1,inf,3"), "line 6: 'inf'.*not finite"),
    "repeated header": (CLEAN + CLEAN, "line 32: 'width'"),
    "unknown units": (inserted(",span,span,stone", 1), "line 2: 'span'"),
    "wrong count": ("31 3\n" + BODY.replace(",", " "), "line 1 has 2 fields"),
    "counts or a row": ("4 2\n7 1\n5 5\n1 9\n5 3\n", "line 1, '4 2', could be a row"),
    "short row": (inserted("x,1,2"), "line 6 has 3 fields"),
    "short first row": ("1,2\n" + "3,4,5\n" * 5, "line 1 has 2 fields"),
    "long row": (inserted("x,1,2,3,4"), "line 6 has 5 fields"),
    "cut off": (CLEAN[:-12], "line 31 has"),
    "open quote": (inserted('"x,1,2,3'), "line 6 opens a quote"),
    "open quote in the last field": ('a,b\n1,x\n2,"y\n3,z\n', "line 3 opens a quote"),
    "empty": ("", "is empty"),
    "only comments": ("# nothing\n", "no rows"),
    "only a header": (HEADER, "no column of numbers"),
    "only text": ("a,b\nx,y\nz,w\n", "no column of numbers"),
    "all rows incomplete": ("a,b\n1,\n,2\n3,\n", "every row has a missing value"),
    "UTF-16": (CLEAN.encode("utf-16"), "--encoding"),
    "damaged gzip": (gzip.compress(CLEAN.encode())[:-20], "damaged"),
}


@pytest.mark.parametrize("variant", REFUSED)
def test_faults_are_named(read, variant):
    content, message = REFUSED[variant]
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("variant", [name for name in SAME if "unit" in name])
def test_units_are_not_the_names(read, variant):
    assert read(SAME[variant]).names == ["width", "height", "mass"]


@pytest.mark.parametrize("units", ["", "s,m\n"])
def test_names_may_look_like_units(read, units):
    assert read(f"t,h\n{units}0.5,2\n1.5,3\n").names == ["t", "h"]


def test_names_that_look_like_units_beat_a_title_set_apart(read):
    assert read("Exported,today\n\nt,h\n0.5,2\n1.5,3\n").names == ["t", "h"]


def test_dashes_among_nothing_but_numbers_are_missing_values(read):
    assert read("a,b\n-,-\n0.5,2\n1.5,3\n").complete.tolist() == [False, True, True]


def test_a_count_line_as_wide_as_the_rows(read):
    dataset = read("30 2\n" + "".join(f"{x} {y}\n" for x, y, _ in VALUES))
    np.testing.assert_array_equal(dataset.matrix, VALUES[:, :2])


@pytest.mark.parametrize("content", ["4\n1.5\n2.5\n3.1\n7\n", "3,1\n1.5,2\n2.5,3\n3.1,4\n"])
def test_a_short_table_does_not_lose_a_row_that_happens_to_count_it(read, content):
    with pytest.raises(InputError, match="could be a row"):
        read(content)
    assert read(content, header=False).rows == content.count("\n")


def test_options_settle_what_a_file_leaves_open(read):
    ambiguous = "a;b\n1,234;5\n2,345;6\n"
    assert read(ambiguous, decimal=",").matrix[0, 0] == 1.234
    assert read(ambiguous, decimal=".").matrix[0, 0] == 1234
    assert read("x\n1,5\n2,25\n", sep=";").matrix.tolist() == [[1.5], [2.25]]
    assert read("7,3\n1,5\n2,2\n", header=True).rows == 2
    assert read("0,1\n1.5,5.5\n2.5,2.5\n").rows == 2
    assert read("0,1\n1.5,5.5\n2.5,2.5\n", header=False).rows == 3
    assert read(CLEAN.encode("utf-16"), encoding="utf-16").id_list == NAMES


@pytest.mark.parametrize("mark", ["", "NA", "NaN", "n/a", "?", "#N/A", "NULL", " ", "-"])
@pytest.mark.parametrize("separator", ",\t")
def test_rows_with_missing_values_keep_their_place(read, mark, separator):
    dataset = read(f"a,b,c\n{mark},2,0\n3,4,0\n5,{mark},0\n7,8,0\n".replace(",", separator))
    assert dataset.matrix.tolist() == [[3, 4, 0], [7, 8, 0]]
    assert dataset.per_row(np.array([0, 1]), -1).tolist() == [-1, 0, -1, 1]
    assert dataset.facts["missing"].startswith("2 rows")


@pytest.mark.parametrize("columns", [1, 2])
def test_a_row_of_nothing_but_missing_numbers_keeps_its_place(read, columns):
    frame = pd.DataFrame({"x": [np.nan, 1.5, np.nan, np.nan, 2.5, 3.5, 0.5], "y": 1.0})
    frame["y"] *= frame["x"]
    dataset = read(frame.iloc[:, :columns].to_csv(index=False) + ",\n\n" * (columns - 1))
    assert dataset.complete.tolist() == frame["x"].notna().tolist()


@pytest.mark.parametrize("separator", ["\t", ", "])
def test_numbers_inside_names_do_not_split_them(read, separator):
    dataset = read("".join(f"Plot {row}{separator}{row / 4}\n" for row in range(9)))
    assert (dataset.id_list[2], dataset.matrix[2].tolist()) == ("Plot 2", [0.5])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("", range(30)),
        ("Unnamed: 0", range(30)),
        ("#", range(1, 31)),
        ("PassengerId", rng.permutation(900)[:30]),
        ("customer", rng.permutation(900)[:30]),
        ("anything", rng.permutation(30) + 5),
        ("anything", np.cumsum(rng.integers(1, 9, 30))),
        ("anything", [f"{value:04}" for value in rng.permutation(900)[:30]]),
        ("id", [2**63 + row for row in range(30)]),
        ("colour", [f"#ff00{row:02}" for row in range(30)]),
        (None, range(1, 31)),
        (None, rng.permutation(10**5)[:30] + 10**5),
    ],
)
def test_an_id_column_is_kept_as_written_and_is_no_feature(read, name, values):
    rows = "".join(f"{v},{x},{y}\n" for v, (x, y, _) in zip(values, VALUES, strict=True))
    dataset = read(rows if name is None else f"{name},x,y\n{rows}")
    np.testing.assert_array_equal(dataset.matrix, VALUES[:, :2])
    assert dataset.id_list == [str(value) for value in values]


@pytest.mark.parametrize("name", ["acid", "humid", "refractive index", "population", "NO"])
def test_measurements_are_not_taken_for_ids(read, name):
    assert read(f"{name},x\n" + "".join(f"{row * 7 % 11},1.5\n" for row in range(30))).names == [
        name,
        "x",
    ]


def test_choosing_columns(read):
    assert read(CLEAN, ignore=["Width"]).names == ["height", "mass"]
    assert read(CLEAN, ignore=["2,mass"]).names == ["height"]
    assert read(CLEAN, columns=["3-4"]).names == ["height", "mass"]
    assert read(CLEAN, id="mass").id_list[0] == f"{VALUES[0, 2]:.0f}"
    assert read(inserted("x,1,oops,3"), ignore=["height"]).rows == 31
    with pytest.raises(InputError, match=r"no column 'depth'.*'width'"):
        read(CLEAN, ignore=["depth"])
    with pytest.raises(InputError, match="line 2: 'n0'"):
        read(CLEAN, columns=["name"])


@pytest.mark.parametrize("wanted", ["9" * 5000, "1-" + "9" * 5000], ids=["number", "range"])
def test_a_column_number_of_any_length_is_refused(read, wanted):
    for options in {"id": wanted}, {"truth": wanted}, {"columns": [wanted]}, {"ignore": [wanted]}:
        with pytest.raises(InputError, match="there is no column"):
            read(CLEAN, **options)


def test_text_is_named_and_truth_is_numbered(read):
    dataset = read("x,kind,note\n1,Cat,a\n5,cat ,a\nNA,dog,a\n2,dog,b\n9,NA,b\n", truth="kind")
    assert dataset.truth.tolist() == [0, 0, 1, -1]
    assert dataset.facts["left out"] == "note (text)"


def test_only_different_units_are_standardised():
    digits = load_digits().data
    embeddings = rng.normal(size=(500, 128)) * rng.uniform(0.5, 2, 128)
    components = PCA(8).fit_transform(rng.normal(size=(500, 8)) * 2.0 ** np.arange(8))
    counts = rng.poisson(2 / np.arange(1, 200) ** 1.5 + 0.01, (500, 199)).astype(float)
    for alike in load_iris().data, digits, embeddings, components, counts:
        assert unit_mismatch(alike) is None
    assert unit_mismatch(load_wine().data) > 1000
    assert unit_mismatch(np.column_stack([embeddings, rng.uniform(0, 1e4, 500)])) > 1000


def test_standardising_survives_a_far_origin_and_a_constant(read, tmp_path):
    dataset = read("t,x,c\n" + "".join(f"{1.7e12 + m + 0.5},{w},4\n" for w, _, m in VALUES))
    rescale(dataset, "auto", True, tmp_path)
    expected = (VALUES - VALUES.mean(axis=0)) / VALUES.std(axis=0)
    np.testing.assert_allclose(dataset.matrix[:, :2], expected[:, [2, 0]], atol=1e-6)
    assert not dataset.matrix[:, 2].any()
