"""Fits an additive model to a `Training`, wherever its rows are, and makes a function of it."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Progress, no_progress
from leastwise.data.context import stretch
from leastwise.data.subset import Subset
from leastwise.errors import Notice, counted
from leastwise.features.readings import Readings
from leastwise.features.rows import Rows
from leastwise.model.functions.additive import Additive, StoredAxis, StoredGrid, StoredRemainder
from leastwise.solvers.additive.fit import BLOCK_ROWS, Fit, Pass, Settings
from leastwise.solvers.additive.grids import Axis, Grid
from leastwise.solvers.additive.remainder import Remainder, fit_remainder
from leastwise.solvers.additive.sample import Sample
from leastwise.solvers.additive.trend import carried_on
from leastwise.solvers.wild_targets import Fence
from leastwise.training.training import Training

_SAMPLE_ROWS, _SAMPLE_CELLS = 50_000, 5_000_000
REMAINDER_SAMPLES = 3  # a remainder learns from so many times as many rows
_DIGITS = 8  # of the target's spread that are stored, which is more than float32 sums can give


def sample_rows(n_features: int) -> int:
    """The most rows that the curves' shapes and the pairs are learned from."""
    return max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // n_features), 2000)


@dataclass(frozen=True)
class _Range:
    low: float
    high: float
    n_wild: int

    @classmethod
    def of(cls, fence: Fence, rows: Rows) -> "_Range":
        tamed = fence.tamed(rows.response)
        n_wild = int(np.count_nonzero(tamed != rows.response))
        return cls(tamed.min(initial=np.inf), tamed.max(initial=-np.inf), n_wild)

    def __add__(self, other: "_Range") -> "_Range":
        low, high = min(self.low, other.low), max(self.high, other.high)
        return _Range(low, high, self.n_wild + other.n_wild)


class AdditiveTrainer:
    def __init__(self, training: Training, most_pairs: int | None, progress: Progress) -> None:
        self._training, layout = training, training.blueprint.layout
        self._is_plain = not layout.log_target and layout.target.type == "number"
        rows = self._draw()
        self._fence = Fence.around(rows.response)
        self._range = self._find_range()
        self._readings = readings = Readings.learn(layout, rows.numbers)
        own = layout.numbers + layout.category_columns
        places = {column.name: place for place, column in enumerate(own)}
        settings = Settings(
            readings.kinds(layout),
            readings.n_levels(layout),
            most_pairs,
            [(places[first], places[second]) for first, second in layout.interactions],
            choose_scale=self._is_plain,
        )
        count = training.summary.count
        learning = min(5 * len(rows) / (5 * len(rows) + count * self._streams), 1)
        self._fit = Fit(self._reader(rows), settings, stretch(progress, 0, learning))
        if self._streams:
            self._fit.extend(self._pass(training.rows, stretch(progress, learning, 1)), count)

    def take_in(self, whole: Training, more: Subset, progress: Progress) -> None:
        """Go on from a fold to the `whole` of the rows, of which it lacked `more`."""
        has_streamed, self._training = self._streams, whole
        self._range = self._find_range()
        if has_streamed:
            self._fit.absorb(self._pass(more, progress), self._pass(whole.rows, no_progress))
            return
        self._fit.resume(self._reader(self._draw()))
        if self._streams:
            self._fit.extend(self._pass(whole.rows, progress), whole.summary.count)

    def remainder(self, progress: Progress) -> Remainder | None:
        """None if no column varies."""
        if not self._fit.curves:
            return None
        rows = self._fit.sample
        if self._streams:
            rows = self._reader(self._training.rows.sample(REMAINDER_SAMPLES * self._most_rows))
        return fit_remainder(self._fit, rows, progress)

    def function(self, remainder: Remainder | None) -> Additive:
        """From the fit's standard units to those of the scale."""
        fit, scale, kinds = self._fit, self._fit.scale, self._fit.settings.kinds
        places: dict[Axis, int] = {}

        def stored(grid: Grid, factor: float) -> StoredGrid:
            axes = [places.setdefault(axis, len(places)) for axis in grid.axes]
            return StoredGrid(axes=axes, values=_rounded(grid.values.ravel(), factor))

        def with_trend(grid: Grid) -> Grid:
            is_trend = [kinds[axis.column] for axis in grid.axes] == ["trend"]
            return carried_on(grid) if is_trend else grid

        kept = [at for at, grid in enumerate(fit.grids) if grid.values.any() or fit.is_forced(grid)]
        effects = [stored(with_trend(fit.grids[place]), scale.spread) for place in kept]
        stored_remainder = None
        if remainder:
            left, sum_factor = remainder.expansion, remainder.sum_factor / scale.spread
            landmarks = left.vectors.copy()
            landmarks[:, -1] += sum_factor * scale.centre
            stored_remainder = StoredRemainder(
                curves=[stored(curve, 1) for curve in remainder.curves],
                sum_factor=sum_factor,
                landmarks=landmarks.round(6),
                caps=left.kernel.caps,
                coefficients=_rounded(left.coefficients, scale.spread),
                constant=scale.spread * left.constant,
            )
        # On a curved scale, effects multiply, so a row with many extreme values could run away.
        is_capped = scale.name != "identity" and "trend" not in kinds
        return Additive(
            intercept=scale.centre + scale.spread * fit.constant,
            readings=self._readings,
            axes=[StoredAxis(reading=a.column, knots=a.knots, discrete=a.discrete) for a in places],
            effects=effects,
            strengths=scale.spread * np.sqrt(fit.variances[kept]),
            scale=scale.name,
            shift=scale.shift,
            lowest=0 if self._is_plain and self._range.low >= 0 else None,
            highest=self._range.high if is_capped else None,
            remainder=stored_remainder,
        )

    @property
    def notices(self) -> list[Notice]:
        message = (
            f"The target is over ten times as far from its median in "
            f"{counted(self._range.n_wild, 'row')} as in any other, which suggests a slip or a "
            "fill value. It was fitted there as the furthest of the others; metrics use it as sent."
        )
        target = self._training.blueprint.layout.target.name
        return [Notice(code="wild_target", column=target, message=message)] * (
            self._range.n_wild > 0
        )

    @property
    def _reader(self) -> Callable[[Rows], Sample]:
        return partial(_as_sample, self._readings, self._fence)

    def _find_range(self) -> _Range:
        return self._training.rows.total(partial(_Range.of, self._fence), 1 << 18, no_progress)

    @property
    def _most_rows(self) -> int:
        return sample_rows(len(self._training.blueprint.layout.order))

    @property
    def _streams(self) -> bool:
        return self._training.summary.count > self._most_rows

    def _draw(self) -> Rows:
        return self._training.rows.sample(self._most_rows)

    def _pass(self, rows: Subset, progress: Progress) -> Pass:
        """Each use has an equal share of the progress. A wide category takes two more."""
        done, expected = itertools.count(), 1 + 2 * len(self._fit.wide)

        def total(work: Callable[[Sample], Any]) -> Any:
            own = stretch(progress, (at := next(done)) / expected, (at + 1) / expected)
            return rows.total(partial(_on_rows, self._reader, work), BLOCK_ROWS, own)

        return total


def _as_sample(readings: Readings, fence: Fence, rows: Rows) -> Sample:
    return Sample(readings.of(rows.numbers, rows.codes), fence.tamed(rows.response), rows.weights)


def _on_rows(read: Callable[[Rows], Sample], work: Callable[[Sample], Any], rows: Rows) -> Any:
    return work(read(rows))


def _rounded(values: Floats, unit: float) -> Floats:
    """values × unit, without the digits that would only make the model's files longer."""
    return np.round(values * unit, min(_DIGITS - math.ceil(math.log10(unit)), 300)) + 0.0
