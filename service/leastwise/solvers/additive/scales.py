"""The scale on which effects add up: the target's own, its root's or its logarithm's."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from leastwise.arrays import Floats

ScaleName = Literal["identity", "root", "log"]

# Rows whose target varies more count for less, but only to this power. At 1 the fit is the most
# efficient if the model is right; at 0 it aims straight at the squared error, right or not.
_EVENING_OUT = 0.6
_OVERSHOOT = 3  # the most that a row may ask for, in steps that would reach its target


@dataclass(frozen=True)
class Scale:
    """The mean of the target is `undo(sum of effects)`. The sum is in standard units."""

    name: ScaleName
    shift: float = 0.0  # added before the logarithm, so that zeros have one
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def candidates(cls, target: Floats, weights: Floats) -> list[Self]:
        """The identity comes first."""
        plain = [cls("identity")]
        if 0 <= target.min() < target.max():
            is_clear_of_zero = target.min() > 0.02 * np.median(target)
            plain += [cls("root"), cls("log", 0.0 if is_clear_of_zero else 0.1 * target.mean())]
        scales = []
        for scale in plain:
            values = scale.apply(target)
            centre = np.average(values, weights=weights) if np.ptp(values) else values[0]
            spread = np.sqrt(np.average((values - centre) ** 2, weights=weights))
            scales.append(cls(scale.name, scale.shift, float(centre), float(spread) or 1.0))
        return scales

    def apply(self, target: Floats) -> Floats:
        if self.name != "identity":
            target = np.sqrt(target) if self.name == "root" else np.log(target + self.shift)
        return (target - self.centre) / self.spread

    def undo(self, sums: Floats) -> Floats:
        values = self.centre + self.spread * sums
        if self.name == "identity":
            return values
        return np.maximum(values, 0) ** 2 if self.name == "root" else np.exp(values) - self.shift

    def slope(self, sums: Floats) -> Floats:
        """Of `undo`."""
        values = self.centre + self.spread * sums
        if self.name == "identity":
            return np.full(len(sums), self.spread)
        slopes: Floats = 2 * np.maximum(values, 0) if self.name == "root" else np.exp(values)
        return self.spread * slopes

    def error_undone(self, sums: Floats, target: Floats, weights: Floats) -> float:
        """The squared error of `sums`, fitted to `apply(target)`, once they are made means again.

        That takes an average over their residuals (Duan, 1983).
        """
        residuals = np.sort(self.apply(target) - sums)
        typical = np.array([part.mean() for part in np.array_split(residuals, min(len(sums), 16))])
        means = self.undo(sums[:, None] + typical - typical.mean()).mean(axis=1)
        if self.name != "identity":
            means *= (weights @ target) / (weights @ means)
        return relative_error(means, target, weights)


def relative_error(means: Floats, target: Floats, weights: Floats) -> float:
    """The mean squared error, in units that can't overflow."""
    return float(np.average(((means - target) / np.abs(target).max()) ** 2, weights=weights))


@dataclass(frozen=True)
class Tangent:
    """One Gauss-Newton step: the least-squares problem that moves the means towards the target.

    Fitting the transformed target would give medians, and spend as much care on the small values as
    on the large ones, where most of the error is.
    """

    scale: Scale
    low: float  # sums are held between these, where the slope is neither tiny nor huge
    high: float
    power: float  # of the slope, in the weights
    unit: float  # what makes the weights average 1

    @classmethod
    def at(cls, scale: Scale, sums: Floats, target: Floats, weights: Floats) -> Self:
        low, high = np.quantile(sums, [0.001, 0.999])
        if scale.name == "root":
            low = max(low, -0.75 * scale.centre / scale.spread)
        high = max(low, high)
        slopes = scale.slope(np.clip(sums, low, high)) / scale.slope(np.zeros(1))
        errors = weights * ((target - scale.undo(sums)) / target.max()) ** 2
        parts = np.array_split(np.argsort(sums), min(max(len(sums) // 100, 3), 12, len(sums)))
        x, y = np.log([(slopes[part].mean(), errors[part].mean() + 1e-30) for part in parts]).T
        x -= x.mean()
        power = 2 - _EVENING_OUT * np.clip(x @ y / (x @ x + 1e-12), 0, 2.5)
        return cls(scale, low, high, power, float(np.mean(weights * slopes**power)))

    def problem(self, sums: Floats, target: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The response and the weights."""
        scale, sums = self.scale, np.clip(sums, self.low, self.high)
        slopes = scale.slope(sums)
        step = (target - scale.undo(sums)) / slopes
        slopes /= scale.slope(np.zeros(1))
        # The tangent overshoots a target far above the mean. A shorter step with more weight pulls
        # as hard, and so leads to the same fit.
        is_above = step > 0
        reach = np.full(len(step), np.inf)
        reach[is_above] = _OVERSHOOT * (scale.apply(target[is_above]) - sums[is_above]) + 1e-9
        excess = np.maximum(step / reach, 1)
        return sums + step / excess, weights * excess * slopes**self.power / self.unit
