"""How far predictions are from the truth, in sums that merge."""

import math
from dataclasses import dataclass
from typing import Self

from pydantic import Field

from leastwise.arrays import Floats, Mask, compiled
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
        return Metrics(
            n=self.count,
            sse=self.squared,
            mse=self.mse,
            rmse=math.sqrt(self.mse),
            mae=self.absolute / self.weight,
            max_error=self.largest,
            r2=1 - self.squared / self.scatter if self.scatter > 0 else None,
            **{name: own / self.weight for name, own in self.own_losses.items()},
        )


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
