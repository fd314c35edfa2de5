"""Brings a stored model of an earlier format up to date. No other code knows of those formats.

A file on disk is never rewritten, so that it still opens in the release that wrote it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from leastwise.errors import Invalid, quote
from leastwise.model.profile import histograms_of

FORMAT_VERSION = 2

Fields = dict[str, Any]


def _from_format_1(model: Fields) -> None:
    predictor = model["predictor"]
    layout = predictor["blueprint"]["layout"]
    layout["n_absorbed"] = int(layout.pop("grouped"))
    model["target_type"] = layout["target"]["type"]
    is_logged = layout["target"]["name"] in layout["logged"]
    predictor["link"] = {"kind": "log" if is_logged else "identity"}
    predictor["loss"] = {"kind": "squared"}
    model["importance"] = None  # it needs the rows
    if model["inference"]:
        model["inference"]["columns"] = None
    if sample := model.get("sample"):
        model["profile"] = _profile_from(sample, layout)


def _profile_from(sample: Fields, layout: Fields) -> Fields:
    """Format 1 had no profile, but its report's sample shows how the strongest numbers spread."""
    numbers = {column["name"] for column in layout["numbers"] if column["type"] == "number"}
    drawn = np.array(sample["random"], bool)
    columns = {name: cells for name, cells in sample["columns"].items() if name in numbers}
    return {"histograms": histograms_of({n: np.array(c, float)[drawn] for n, c in columns.items()})}


# Each step changes a model in place, from that format to the next.
_STEPS: dict[int, Callable[[Fields], None]] = {1: _from_format_1}

READABLE_VERSIONS = (*_STEPS, FORMAT_VERSION)


def migrated(model: Any) -> Fields:
    version = model.get("format_version") if isinstance(model, dict) else None
    if type(version) is not int or version not in READABLE_VERSIONS:
        raise Invalid(
            f"This release reads models up to format_version {FORMAT_VERSION}, and this has "
            f"{quote(version)}. Send a file from GET /models/{{id}}/export?format=json."
        )
    try:
        for older in range(version, FORMAT_VERSION):
            _STEPS[older](model)
    except (LookupError, TypeError, AttributeError, ValueError):
        raise Invalid(f"The model is damaged: it is not of format_version {version}.") from None
    return {**model, "format_version": FORMAT_VERSION}
