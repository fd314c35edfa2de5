"""How far predictions are from the truth, in sums that merge."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field

from leastwise.arrays import Floats, Indices, Mask, compiled
from leastwise.fields import Statistic
from leastwise.stats.losses import Loss, OwnLosses


class Metrics(OwnLosses):
    n: int = Field(ge=0, lt=2**63)
    sse: Statistic
    mse: Statistic
    rmse: Statistic
    mae: Statistic
    max_error: Statistic
    r2: Statistic


@dataclass(frozen=True)
class ErrorSums:
    count: int
    weight: float
    squared: float
    absolute: float
    largest: float
    mean: float  # of the actual values
    scatter: float  # about that mean
    own_losses: dict[str, float]  # by the name of their metric

    @classmethod
    def of(
        cls, actual: Floats, predicted: Floats, weights: Floats, chosen: Mask, loss: Loss
    ) -> Self:
        own_losses = {}
        if loss.metric:
            own_losses[loss.metric] = float(
                weights[chosen] @ loss.of(actual[chosen], predicted[chosen])
            )
        return cls(*_sum_errors(actual, predicted, weights, chosen), own_losses)

    def __add__(self, other: Self) -> "ErrorSums":
        if not (self.count and other.count):
            return self if self.count else other
        step, share = other.mean - self.mean, other.weight / (self.weight + other.weight)
        return ErrorSums(
            self.count + other.count,
            self.weight + other.weight,
            self.squared + other.squared,
            self.absolute + other.absolute,
            max(self.largest, other.largest),
            self.mean + share * step,
            self.scatter + other.scatter + self.weight * share * step * step,
            {name: own + other.own_losses[name] for name, own in self.own_losses.items()},
        )

    @property
    def mse(self) -> float:
        return self.squared / self.weight

    def metrics(self) -> Metrics:
        sums = np.array([self.weight, self.squared, self.absolute, self.largest, self.scatter])
        return Metrics(n=self.count, **_statistics(sums, self.own_losses))


def metrics_by_run(
    actual: Floats, predicted: Floats, weights: Floats, chosen: Mask, starts: Indices, loss: Loss
) -> list[dict[str, float] | None]:
    """The fields of `Metrics` for the `chosen` rows from each start to the next, if it has any."""
    if not chosen.any():
        return [None] * (len(starts) - 1)
    sums = _sum_runs(actual, predicted, weights, chosen, starts)
    counts = sums[0].astype(np.int64)
    own_losses = {}
    if loss.metric:
        runs = np.repeat(np.arange(len(counts)), counts)
        costs = weights[chosen] * loss.of(actual[chosen], predicted[chosen])
        own_losses[loss.metric] = np.bincount(runs, costs, len(counts))
    fields = {"n": counts} | _statistics(np.delete(sums, [0, 5], axis=0), own_losses)
    by_run = zip(*(values.tolist() for values in fields.values()), strict=True)
    return [dict(zip(fields, values, strict=True)) if values[0] else None for values in by_run]


@np.errstate(all="ignore")
def _statistics(sums: Floats, own: dict[str, Any]) -> dict[str, Any]:
    """For one set of rows, or many. What is undefined is not finite, and so becomes null."""
    weight, squared, absolute, largest, scatter = sums
    return {
        "sse": squared,
        "mse": squared / weight,
        "rmse": np.sqrt(squared / weight),
        "mae": absolute / weight,
        "max_error": largest,
        "r2": 1 - squared / scatter,
        **{name: total / weight for name, total in own.items()},
    }


@compiled()
def _sum_runs(
    actual: Floats, predicted: Floats, weights: Floats, chosen: Mask, starts: Indices
) -> Floats:
    """(7, runs): the numbers of `ErrorSums`, in the order of its fields."""
    sums = np.empty((7, len(starts) - 1))
    for run in range(len(starts) - 1):
        own = slice(starts[run], starts[run + 1])
        found = _sum_errors(actual[own], predicted[own], weights[own], chosen[own])
        sums[0, run] = found[0]
        for place, value in enumerate(found[1:], 1):
            sums[place, run] = value
    return sums


@compiled(fastmath={"reassoc"})
def _sum_errors(
    actual: Floats, predicted: Floats, weights: Floats, chosen: Mask
) -> tuple[int, float, float, float, float, float, float]:
    count, total, squared, absolute, largest, moment, scatter = 0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    origin = actual[chosen.argmax()] if len(actual) else 0.0
    for i in range(len(actual)):
        if chosen[i]:
            error = abs(actual[i] - predicted[i])
            count += 1
            total += weights[i]
            squared += weights[i] * error * error
            absolute += weights[i] * error
            largest = max(largest, error)
            moment += weights[i] * (actual[i] - origin)
    mean = origin + moment / total
    for i in range(len(actual)):
        scatter += weights[i] * (actual[i] - mean) ** 2 if chosen[i] else 0.0
    return count, total, squared, absolute, largest, mean, scatter
