"""Writes the summary as JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np


def write_report(path: Path, record: dict[str, Any]) -> None:
    text = json.dumps(_for_json(record), indent=2, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")


def _for_json(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {key: _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_for_json(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not np.isfinite(value) else value
