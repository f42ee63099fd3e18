"""Imports run one way, as docs/architecture.md says."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import gpu_spectral

LAYERS = (
    "progress backends numerics streaming neighbors operators affinity eigen labels tree "
    "boundary estimators functions plot cli"
)
ROOT = Path(gpu_spectral.__file__).parent


def imported_modules(path):
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_each_folder_imports_only_those_before_it():
    layers, wrong = LAYERS.split(), []
    for path in ROOT.glob("*/**/*.py"):
        later = layers[layers.index(path.relative_to(ROOT).parts[0]) + 1 :]
        forbidden = tuple(f"gpu_spectral.{layer}." for layer in later)
        if ROOT / "backends" / "cuda" not in path.parents:
            forbidden += ("cupy.", "cupyx.")
        wrong += [(path, m) for m in imported_modules(path) if f"{m}.".startswith(forbidden)]
    assert not wrong
