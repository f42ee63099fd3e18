"""The examples in the docs run, their links resolve, and the references leave nothing out."""

import re
import shlex
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import gpu_spectral as gs
from gpu_spectral.affinity.kinds import KINDS
from gpu_spectral.cli import main
from gpu_spectral.cli.app import app
from gpu_spectral.eigen import SOLVERS
from gpu_spectral.estimators.report import Report
from gpu_spectral.estimators.storage import FORMAT
from gpu_spectral.labels.classical.rules import RULES

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^gpu-spectral ((?:.*\\\n)*.*)", re.MULTILINE)
# A word in an example, and the optional package that it calls for.
OPTIONAL = {"plot": "matplotlib", "dask": "dask", "gpu-spectral ": "pyarrow"}


def read(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return page.name


def examples(page):
    """Python blocks, and shell blocks that run the command."""
    return [
        block
        for block in BLOCK.finditer(read(page))
        if block[1] == "python" or COMMAND.search(block[2])
    ]


def write_table(path):
    rows = np.random.default_rng(0).normal(size=(3, 40, 2)) + 9 * np.eye(3, 2)[:, None]
    np.savetxt(path, np.vstack(rows), delimiter=",", header="width,height", comments="")


def write_photo(path):
    y, x = np.mgrid[:24, :36]
    pytest.importorskip("PIL.Image").fromarray(np.uint8(40 * (x // 12) + 120 * (y // 12))).save(
        path
    )


# Files that stand for the reader's own. An example makes any other that it needs.
READERS_FILES = {"data.csv": write_table, "photo.jpg": write_photo}


def run_command(line, capsys):
    arguments = shlex.split(line.replace("\\\n", ""), comments=True)
    for name in READERS_FILES.keys() & arguments:
        READERS_FILES[name](name)
    assert main(arguments) == 0, f"{line}\n{capsys.readouterr().err}"


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name_of)
def test_examples_run_in_order(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    blocks, namespace = examples(page), {"__name__": "__main__"}
    for word, module in OPTIONAL.items():
        if any(word in block[2] for block in blocks):
            pytest.importorskip(module)
    for block in blocks:
        if block[1] == "python":
            lines_before = "\n" * block.string.count("\n", 0, block.start(2))  # for true numbers
            exec(compile(lines_before + block[2], str(page), "exec"), namespace)
        for line in COMMAND.findall(block[2]):
            run_command(line, capsys)
    if (pyplot := sys.modules.get("matplotlib.pyplot")) is not None:
        pyplot.close("all")


def anchors(page):
    """The names that GitHub gives to the headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def links(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", read(page)))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_one_place(page):
    broken = [
        (target, anchor)
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchors(target).count(anchor) != 1)
    ]
    assert broken == []


def test_every_page_is_in_the_readme_and_every_picture_is_shown():
    assert {page.resolve() for page in PAGES[1:]} <= {target for target, _ in links(PAGES[0])}
    linked = {target for page in PAGES for target, _ in links(page)}
    assert {picture.resolve() for picture in (DOCS / "images").iterdir()} <= linked


def test_the_reference_has_every_public_name_parameter_and_choice():
    named = set(re.findall(r"`\"?(\w+)", read(DOCS / "api.md")))
    expected = {*gs.__all__, *(field.name for field in fields(Report)), *KINDS, *SOLVERS, *RULES}
    for estimator in (gs.SpectralClustering, gs.SpectralEmbedding, gs.DivisiveClustering):
        expected |= estimator().get_params().keys()
    assert expected - named == set()


def test_the_command_reference_has_every_option_and_no_other():
    from typer.main import get_command

    root, text = get_command(app), read(DOCS / "command.md").partition("## In a container")[0]
    flags = {
        flag
        for command in (root, *root.commands.values())
        for parameter in command.params
        for flag in (*parameter.opts, *parameter.secondary_opts)
        if flag.startswith("--")
    }
    assert set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text)) == flags | {"--help"}
    assert root.commands.keys() <= set(re.findall(r"^\| `(\w+)", text, re.MULTILINE))


def test_the_changelog_names_this_version_and_its_stored_format():
    newest = read(ROOT / "CHANGELOG.md").split("\n## ")[1]
    assert newest.startswith(gs.__version__)
    assert f"stored format {FORMAT}" in newest
