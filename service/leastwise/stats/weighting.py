"""What a weighted fit learned of its weights, for the intervals of new rows.

A row's noise has an SD in proportion to its spread: weight^(−power / 2). The power is 1 for
weights that are inverse variances. A row that comes with no weight gets the spread that training
rows like it had.
"""

from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import special
from scipy.optimize import brentq

from leastwise.arrays import Codes, Floats
from leastwise.features.layout import Layout
from leastwise.fields import Stored, Vector, require
from leastwise.stats.intervals import ConformalIntervals
from leastwise.stats.sample import Scored
from leastwise.tables.table import Column

_MOST_TRENDS, _TRIED_NUMBERS, _MOST_KNOTS = 3, 3, 8
_SEARCHED_ROWS = 2000
_LEFTOVERS = 50
_NEGLIGIBLE = 0.01  # an SD of log spreads
_LOG_NORMAL_VARIANCE = np.pi**2 / 8  # of log |z|, for a normal z


class Trend(Stored):
    """A part of the log spread: straight pieces along one column, or along the prediction."""

    column: str | None
    unit: float | None = Field(gt=0)  # if set, the axis is asinh(value / unit), like a logarithm
    knots: Vector
    values: Vector

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        require(len(self.knots) == len(self.values) > 0, "knots and values differ")
        return self

    def at(self, cells: Floats) -> Floats:
        """A gap gets 0, which is the average."""
        return np.nan_to_num(np.interp(_on_axis(cells, self.unit), self.knots, self.values))


class Cells(NamedTuple):
    """Rows, with their predictions on the scale that was fitted."""

    layout: Layout
    numbers: Floats
    codes: Codes
    responses: Floats

    def of(self, column: str | None) -> Floats:
        if column is None:
            return self.responses
        if column in self.layout.number_places:
            return self.numbers[:, self.layout.number_places[column]]
        codes = self.codes[:, self.layout.category_places[column]]
        return np.where(codes < 0, np.nan, codes)


class Weighting(Stored):
    column: Column
    power: float = Field(ge=0, le=2)
    usual: float  # the mean log spread
    trends: list[Trend] = Field(max_length=_MOST_TRENDS)
    leftovers: Vector  # evenly spaced quantiles of the log spread that the trends miss
    held_out: ConformalIntervals | None  # of errors over their row's own spread

    @model_validator(mode="after")
    def _has_leftovers(self) -> Self:
        require(0 < len(self.leftovers) <= _LEFTOVERS, "bad leftovers")
        return self

    @classmethod
    def learn(
        cls, column: Column, power: float, layout: Layout, drawn: Scored, errors: Floats
    ) -> Self:
        """`errors` are those of the `drawn` rows when they were held out."""
        rows, searched = drawn.rows, drawn[np.argsort(drawn.ticket)[:_SEARCHED_ROWS]]
        cells = Cells(layout, searched.rows.numbers, searched.rows.codes, searched.fitted)
        logs = -power / 2 * np.log(searched.rows.weights)
        usual, trends = float(logs.mean()), list[Trend]()
        logs -= usual
        while len(trends) < _MOST_TRENDS and (trend := _best_trend(cells, logs)):
            trends.append(trend)
            logs -= trend.at(cells.of(trend.column))
        shares = (np.arange(_LEFTOVERS) + 0.5) / _LEFTOVERS
        return cls(
            column=column,
            power=power,
            usual=usual,
            trends=trends,
            leftovers=np.quantile(logs, shares if logs.std() > _NEGLIGIBLE else [0.5]),
            held_out=ConformalIntervals.calibrate(
                drawn.held_out, errors * rows.weights ** (power / 2)
            ),
        )

    def expected_spreads(self, cells: Cells) -> Floats:
        logs = np.full(len(cells.responses), self.usual)
        for trend in self.trends:
            logs += trend.at(cells.of(trend.column))
        return np.asarray(np.exp(logs))

    def t_quantile(self, level: float, df: int) -> float:
        """Of an error over its expected spread: Student's t, mixed over the leftovers."""
        plain, ratios = special.stdtrit(df, (1 + level) / 2), np.exp(self.leftovers.clip(-50, 50))
        if len(ratios) == 1:
            return float(plain * ratios[0])

        def excess(log_quantile: float) -> float:
            return float(
                special.stdtr(df, plain * np.exp(log_quantile) / ratios).mean() * 2 - 1 - level
            )

        ends = np.log([ratios.min() / 2, ratios.max() * 2])
        if excess(ends[0]) * excess(ends[1]) >= 0:  # a level within rounding of 0 or 1
            return float(plain * ratios.max())
        return float(plain * np.exp(brentq(excess, *ends, xtol=1e-9)))


def variance_power(training: Scored) -> float:
    """1, unless the residuals' size follows the weights in a way that is surely and far different.

    Survey weights, or ones that favour recent rows, say nothing of the noise, and give about 0.
    """
    usable = (training.residuals != 0) & (training.leverage < 0.999)
    logs, sizes = np.log(training.rows.weights[usable]), np.log(np.abs(training.surprise[usable]))
    if len(logs) < 8 or logs.std() < _NEGLIGIBLE:
        return 1.0
    logs -= logs.mean()
    slope = logs @ sizes / (logs @ logs)
    error = np.sqrt(max((sizes - slope * logs).var(), _LOG_NORMAL_VARIANCE) / (logs @ logs))
    differs = abs(slope) > 3.7 * error and abs(slope) * logs.std() > 0.25
    return float(np.clip(1 - 2 * slope, 0, 2)) if differs else 1.0


def _best_trend(cells: Cells, logs: Floats) -> Trend | None:
    """By the Bayesian information criterion, if any beats having none by a wide margin."""
    count, layout = len(logs), cells.layout
    if logs.std() <= _NEGLIGIBLE:
        return None
    trials = [
        (_by_level(name, cells.of(name), category.size, logs), category.size)
        for name, category in zip(layout.category_places, layout.categories, strict=True)
        if category.size <= count / 2
    ]
    for name in (*_likeliest_numbers(cells, logs), None):
        values = cells.of(name)
        for unit in (None, _unit_of(values)):
            for n_knots in {2, min(max(count // 8, 2), _MOST_KNOTS)}:
                if trend := _along(name, values, unit, n_knots, logs):
                    trials.append((trend, n_knots))

    def criterion(trial: tuple[Trend, int]) -> float:
        missed = logs - trial[0].at(cells.of(trial[0].column))
        unexplained = (missed @ missed + 1e-6 * count) / (logs @ logs)
        return float(count * np.log(unexplained) + (trial[1] - 1) * np.log(count))

    best = min(trials, key=criterion, default=None)
    return best[0] if best and criterion(best) < -8 else None


def _likeliest_numbers(cells: Cells, logs: Floats) -> list[str]:
    """The numeric columns that, with their squares, correlate most with `logs`."""

    def standardised(values: Floats) -> Floats:
        centred = np.nan_to_num(
            values - np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)
        )
        return np.asarray(np.nan_to_num(centred / centred.std(axis=0)))

    scores = standardised(cells.numbers)
    strengths = (logs @ scores) ** 2 + (logs @ standardised(scores**2)) ** 2
    return [cells.layout.numbers[place].name for place in np.argsort(-strengths)[:_TRIED_NUMBERS]]


def _unit_of(values: Floats) -> float:
    """Far below values that keep clear of zero, so that a power law is a straight line."""
    sizes = np.abs(values[np.isfinite(values)])
    if not (sizes > 1e-100).any():
        return 1.0
    if (values > 0).sum() == len(sizes) or (values < 0).sum() == len(sizes):
        return max(float(sizes.min()), 1e-100) / 1000
    return float(np.quantile(sizes[sizes > 1e-100], 0.05))


def _on_axis(values: Floats, unit: float | None) -> Floats:
    return values if unit is None else np.arcsinh(values / unit)


def _by_level(column: str, codes: Floats, size: int, logs: Floats) -> Trend:
    known = ~np.isnan(codes)
    levels = codes[known].astype(np.int64)
    means = np.bincount(levels, logs[known], size) / np.maximum(np.bincount(levels, None, size), 1)
    return Trend(column=column, unit=None, knots=np.arange(size), values=means)


def _along(
    column: str | None, values: Floats, unit: float | None, n_knots: int, logs: Floats
) -> Trend | None:
    """Least squares on straight pieces. Past the ends, a spread that was growing grows on."""
    axis = _on_axis(values, unit)
    known = np.isfinite(axis)
    ordered = np.sort(axis[known])
    if not len(ordered) or not 0 < ordered[-1] - ordered[0] < 1e300:
        return None
    knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, n_knots).astype(int)])
    hats = np.array([np.interp(axis[known], knots, own) for own in np.eye(len(knots))])
    heights = np.linalg.solve(hats @ hats.T, hats @ logs[known])
    reach = (knots[-1] - knots[0]) / 2
    growth = (heights[[0, -1]] - heights[[1, -2]]) / np.diff(knots)[[0, -1]] * reach
    first, last = heights[[0, -1]] + growth.clip(0, np.ptp(heights) / 2)
    return Trend(
        column=column,
        unit=unit,
        knots=np.array([knots[0] - reach, *knots, knots[-1] + reach]),
        values=np.array([first, *heights, last]),
    )
