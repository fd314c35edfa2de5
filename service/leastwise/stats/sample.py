"""A bounded sample of scored rows: a uniform draw, and the extremes that a draw would miss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from leastwise.arrays import Codes, Floats, Indices, Mask, compiled
from leastwise.features.layout import Layout
from leastwise.features.rows import HELD_OUT, Rows
from leastwise.fields import Stored, Vector, require
from leastwise.stats.links import Link

REPORT_ROWS = 1000
REPORT_COLUMNS = 12
EXTREMES = 20
_SMALLEST_SLACK = 1e-9  # 1 − leverage, for a row that is fitted exactly


def sample_size(n_columns: int) -> int:
    """Enough to calibrate intervals, unless that many rows would be large."""
    return min(max(2_000_000 // n_columns, REPORT_ROWS), 10_000)


@dataclass(frozen=True)
class Scored:
    """Rows, with what the model made of them on the scale that was fitted."""

    rows: Rows
    ticket: Indices  # a row's place in a random order of all the rows
    fitted: Floats
    held_out: Floats  # the prediction of a model that did not see the row, or NaN
    residuals: Floats  # times √weight
    leverage: Floats  # 0 unless the fit is least squares

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Indices) -> Self:
        return type(self)(*(values[which] for values in vars(self).values()))

    @classmethod
    def joined(cls, blocks: Sequence[Self]) -> Self:
        rows, *others = zip(*(vars(block).values() for block in blocks), strict=True)
        return cls(Rows.joined(rows), *map(np.concatenate, others))

    def training(self) -> Self:
        return self[np.flatnonzero(self.rows.part != HELD_OUT)]

    def drawn(self, size: int) -> Self:
        return self[np.flatnonzero(self.ticket < size)]

    @property
    def surprise(self) -> Floats:
        """The residual, corrected for how far its row pulls the fit to itself."""
        return np.asarray(self.residuals / np.sqrt(np.maximum(1 - self.leverage, _SMALLEST_SLACK)))

    @property
    def influence(self) -> Floats:
        """Cook's distance, times the number of parameters and σ²."""
        return np.asarray(
            self.surprise**2 * self.leverage / np.maximum(1 - self.leverage, _SMALLEST_SLACK)
        )

    def thinned(self, size: int) -> Self:
        """The rows whose ticket is below `size`, and the extreme ones."""
        kept = self.ticket < size
        _keep_extremes(kept, self.rows.part, self.residuals, self.leverage)
        for values in (self.fitted, self.rows.response, self.residuals):
            kept[values.argmin()] = kept[values.argmax()] = True
        return self[np.flatnonzero(kept)]


@compiled()
def _keep_extremes(kept: Mask, parts: Codes, residuals: Floats, leverage: Floats) -> None:
    """Mark the training rows that are highest in `surprise`, in `influence` and in leverage."""
    scores, places = np.zeros((3, EXTREMES)), np.zeros((3, EXTREMES), np.int64)  # falling
    for i in range(len(kept)):
        inflation = (parts[i] != HELD_OUT) / max(1 - leverage[i], _SMALLEST_SLACK)
        surprise = residuals[i] ** 2 * inflation
        own = surprise, surprise * leverage[i] * inflation, leverage[i]
        for kind in range(3):
            slot = EXTREMES - 1
            if own[kind] > scores[kind, slot]:
                while slot and own[kind] > scores[kind, slot - 1]:
                    scores[kind, slot], places[kind, slot] = (
                        scores[kind, slot - 1],
                        places[kind, slot - 1],
                    )
                    slot -= 1
                scores[kind, slot], places[kind, slot] = own[kind], i
    for kind in range(3):
        for slot in range(EXTREMES):
            kept[places[kind, slot]] |= scores[kind, slot] > 0


class ReportSample(Stored):
    """What the report draws. Values are in the table's own units, except `residuals`."""

    rows: list[int]
    random: list[bool] = Field(description="False for a row that was kept for being extreme.")
    test: list[bool] = Field(description="Held out by `test_size`.")
    actual: Vector
    predicted: Vector
    out_of_fold: list[float | None]
    residuals: Vector = Field(description="On the scale that was fitted, times √weight.")
    leverage: Vector | None
    cooks_distance: Vector | None
    columns: dict[str, list[float | None]] = Field(
        description="The features that matter most, strongest first. A category holds codes."
    )

    @model_validator(mode="after")
    def _lengths_agree(self) -> Self:
        lists = [values for name, values in self if name != "columns" and values is not None]
        require(len(set(map(len, [*lists, *self.columns.values()]))) == 1, "lengths differ")
        return self

    @classmethod
    def of(
        cls,
        scored: Scored,
        layout: Layout,
        strongest: list[str],
        cooks_unit: float | None,
        link: Link,
    ) -> Self:
        scored = scored.thinned(REPORT_ROWS)
        rows, test = scored.rows, scored.rows.part == HELD_OUT
        places, coded = layout.number_places, layout.category_places

        def in_own_units(name: str, values: Floats) -> Floats:
            return np.exp(np.minimum(values, 700)) if name in layout.logged else values

        def feature(name: str) -> Floats:
            if name in places:
                return in_own_units(name, rows.numbers[:, places[name]])
            return np.where(rows.codes[:, coded[name]] < 0, np.nan, rows.codes[:, coded[name]])

        def predicted(responses: Floats) -> Floats:
            return np.minimum(link.to_target(responses), np.finfo(float).max)

        return cls(
            rows=rows.index.tolist(),
            random=(scored.ticket < REPORT_ROWS).tolist(),
            test=test.tolist(),
            actual=_rounded(rows.target),
            predicted=_rounded(predicted(scored.fitted)),
            out_of_fold=_listed(np.where(test, np.nan, predicted(scored.held_out))),
            residuals=_rounded(scored.residuals),
            leverage=_rounded(scored.leverage) if cooks_unit else None,
            cooks_distance=_rounded(scored.influence / cooks_unit) if cooks_unit else None,
            columns={name: _listed(feature(name)) for name in strongest[:REPORT_COLUMNS]},
        )


def _rounded(values: Floats) -> Floats:
    """To a millionth of the usual spread: finer than any plot, and half the size as text."""
    finite = np.sort(values[np.isfinite(values)])
    spread = finite[len(finite) * 3 // 4] - finite[len(finite) // 4] if len(finite) else 0
    if not 1e-12 < spread < 1e12 or max(-finite[0], finite[-1]) > 1e100:
        return values
    return np.round(values, 7 - int(np.log10(spread)))


def _listed(values: Floats) -> list[float | None]:
    cells = _rounded(values).astype(object)
    cells[~np.isfinite(values)] = None
    return list(cells)
