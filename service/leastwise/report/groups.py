"""A model for each value of a column: the groups' curves side by side, and a table of them."""

from dataclasses import dataclass

import numpy as np

from leastwise.model.model import Group, Model
from leastwise.report.charts import Layer
from leastwise.report.curves import in_own_units, trace
from leastwise.report.points import Points
from leastwise.report.wording import short
from leastwise.stats.metrics import Metrics

_MOST_LINES, _MOST_ROWS, _MOST_TERMS = 6, 50, 5


@dataclass(frozen=True)
class GroupRow:
    label: str
    group: Group
    metrics: Metrics | None


@dataclass(frozen=True)
class GroupTable:
    rows: list[GroupRow]  # the largest miss first, and last the one model for all
    terms: list[str]  # all of them or none, like an equation
    is_held_out: bool


def group_table(model: Model) -> GroupTable | None:
    if not (model.groups and model.pooled):
        return None
    kind = next(kind for kind in ("test", "cv", "train") if getattr(model.metrics, kind))

    def row(label: str, group: Group) -> GroupRow:
        return GroupRow(label, group, getattr(group.metrics, kind, None))

    rows = [row(label, group) for label, group in model.groups.items()]
    rows.sort(key=lambda one: -(one.metrics.mae or 0) if one.metrics else 0)
    rows = [*rows[:_MOST_ROWS], row("One model for all", model.pooled)]
    terms = list(dict.fromkeys(term for one in rows for term in one.group.coefficients or ()))
    return GroupTable(rows, terms if len(terms) <= _MOST_TERMS else [], kind != "train")


def group_lines(model: Model, names: list[str], points: Points | None) -> dict[str, list[Layer]]:
    """For each of these numeric features, the curves of the largest groups over their own rows."""
    by, groups = str(model.params["by"]), list((model.groups or {}).items())
    largest = sorted(range(len(groups)), key=lambda code: -groups[code][1].n_rows)[:_MOST_LINES]
    layers: dict[str, list[Layer]] = {name: [] for name in names}
    for rank, code in enumerate(largest if names else []):
        style, label = f"series{rank}", short(groups[code][0])
        for curve in trace(model, names, _typical_of(model, code) | {by: code}):
            name, shown = curve.column.name, np.ones(len(curve.grid), np.bool_)
            if points and (values := points.column(name)) is not None:
                values = np.where(points.column(by) == code, values, np.nan)
                heights = points.partial_residuals(curve, values)
                layers[name].append(Layer("dots", style, values, heights))
                if np.isfinite(values).sum() >= 20:  # enough to show where the group has rows
                    shown = (np.nanmin(values) <= curve.grid) & (curve.grid <= np.nanmax(values))
            line = Layer("line", style, curve.grid[shown], curve.predicted[shown], label=label)
            layers[name].append(line)
    return layers


def _typical_of(model: Model, code: int) -> dict[str, float]:
    grouped, layout = model.predictor.grouped, model.predictor.blueprint.layout
    return in_own_units(layout, grouped.scales.means[grouped.owners[code]])
