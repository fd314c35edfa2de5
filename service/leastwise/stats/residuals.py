"""Tests on the residuals of every training row, from sums that merge in row order."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from leastwise.arrays import Floats
from leastwise.fields import Statistic, Stored
from leastwise.solvers.least_squares import solve_least_squares
from leastwise.solvers.summary import Summary, merge


class HypothesisTest(Stored):
    statistic: Statistic
    p_value: Statistic


@dataclass(frozen=True)
class ResidualShape:
    powers: Floats  # Σ residual^k for k from 0 to 4
    steps: float  # Σ (residual − the one before)²
    first: float
    last: float

    @classmethod
    def of(cls, residuals: Floats) -> Self:
        if not len(residuals):
            return cls(np.zeros(5), 0.0, 0.0, 0.0)
        squares, steps = residuals * residuals, np.diff(residuals)
        powers = (
            len(squares),
            residuals.sum(),
            squares.sum(),
            squares @ residuals,
            squares @ squares,
        )
        return cls(np.array(powers), float(steps @ steps), residuals[0], residuals[-1])

    def __add__(self, later: Self) -> "ResidualShape":
        if not (self.count and later.count):
            return self if self.count else later
        steps = self.steps + later.steps + (later.first - self.last) ** 2
        return ResidualShape(self.powers + later.powers, steps, self.first, later.last)

    @property
    def count(self) -> int:
        return int(self.powers[0])

    @property
    def durbin_watson(self) -> float:
        return float(self.steps / self.powers[2])

    @property
    def serial_correlation(self) -> float:
        """About the residuals' mean, which only least squares with an intercept makes zero."""
        mean = self.powers[1] / self.count
        ends = (self.first - mean) ** 2 + (self.last - mean) ** 2
        return float(1 - (self.steps + ends) / (self.powers[2] - self.count * mean**2) / 2)

    @property
    def skew_and_kurtosis(self) -> tuple[float, float]:
        """The kurtosis is in excess of a normal's."""
        _, mean, second, third, fourth = self.powers / self.count
        variance = second - mean**2
        skew = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
        kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
        return float(skew), float(kurtosis - 3)

    def jarque_bera(self) -> HypothesisTest:
        skew, kurtosis = self.skew_and_kurtosis
        statistic = self.count / 6 * (skew**2 + kurtosis**2 / 4)
        return HypothesisTest(statistic=statistic, p_value=special.chdtrc(2, statistic))


@dataclass(frozen=True)
class Auxiliary:
    """Sums for two further regressions on the whitened terms Q.

    The weighted scatter of Q is the identity, so only its products with the new columns
    E = [fitted², fitted³, squared residual, error] are needed.
    """

    extras: Summary  # of E
    cross: Floats  # QᵀWE
    # Of columns that span Q, and the squared residual. Breusch and Pagan's regression has an
    # intercept and no weights, so it needs this when the fit differs in either.
    unweighted: Summary | None

    @staticmethod
    def columns(fitted: Floats, errors: Floats, weights: Floats) -> Floats:
        """Eᵀ, from `fitted` and `errors` in standard deviations of the response."""
        squares = fitted * fitted
        return np.array([squares, squares * fitted, weights * errors * errors, errors])

    def __add__(self, other: Self) -> "Auxiliary":
        unweighted = None
        if self.unweighted and other.unweighted:
            unweighted = merge([self.unweighted, other.unweighted])
        return Auxiliary(merge([self.extras, other.extras]), self.cross + other.cross, unweighted)

    def _with_terms(self, columns: list[int], intercept: bool = True) -> Summary:
        """The summary of Q and these columns of E."""
        extras = self.extras if intercept else self.extras.uncentred()
        if extras.crossing:  # Q is free of the further categories already, so sweep only E, once
            extras = replace(extras.absorbing([0]), within=extras.scatter())
        extras = extras.select(np.array(columns))
        rank, cross = len(self.cross), self.cross[:, columns]
        return replace(
            extras,
            means=np.pad(extras.means, ((0, 0), (rank, 0))),
            within=np.block([[np.eye(rank), cross], [cross.T, extras.within]]),
        )

    def breusch_pagan(self, n_intercepts: int) -> HypothesisTest:
        """Koenker's form: n R² of the squared residuals on the terms."""
        summary = self.unweighted or self._with_terms([2])
        solved = solve_least_squares(summary)
        total = self.unweighted.squares[-1] if self.unweighted else self.extras.squares[2]
        statistic = summary.count * (1 - solved.sse / total)
        df = solved.rank + n_intercepts - 1
        return HypothesisTest(statistic=statistic, p_value=special.chdtrc(df or np.nan, statistic))

    def reset(self, intercept: bool, df: int) -> HypothesisTest | None:
        """Ramsey's F test of adding the fitted values' square and cube."""
        solved = solve_least_squares(self._with_terms([0, 1, 3], intercept), noise=1e-5)
        gains = solved.projection[solved.kept >= len(self.cross)] ** 2
        if not 0 < len(gains) < df:
            return None
        statistic = gains.mean() / (solved.sse / (df - len(gains)))
        p_value = special.fdtrc(len(gains), df - len(gains), statistic)
        return HypothesisTest(statistic=statistic, p_value=p_value)
