"""What a fit's reply says of its assumptions."""

from typing import Literal

import numpy as np
from pydantic import Field

from leastwise.arrays import Floats
from leastwise.fields import Statistic, Stored
from leastwise.solvers.least_squares import LeastSquares
from leastwise.stats.advice import Advice
from leastwise.stats.residuals import HypothesisTest
from leastwise.stats.sample import Scored

FindingCode = Literal[
    "leakage",
    "overfit",
    "underfit",
    "nonlinear",
    "outliers",
    "heteroscedastic",
    "clustered",
    "autocorrelated",
    "collinear",
    "non_normal",
]
_INFLUENTIAL_ROWS = 5


class Finding(Stored):
    code: FindingCode
    column: str | None = None
    message: str
    advice: list[Advice] = Field([], description="What the message suggests, the likeliest first.")


class InfluentialRow(Stored):
    row: int = Field(ge=0, lt=2**63)
    cooks_distance: Statistic
    leverage: Statistic


class Diagnostics(Stored):
    """A statistic is null where it does not apply to the model."""

    findings: list[Finding]
    durbin_watson: Statistic = None
    condition_number: Statistic = Field(None, description="Of the centred, scaled terms.")
    vif: dict[str, Statistic] | None = None
    breusch_pagan: HypothesisTest | None = None
    jarque_bera: HypothesisTest | None = None
    reset: HypothesisTest | None = None
    influential: list[InfluentialRow] | None = None


def variance_inflation(solved: LeastSquares) -> Floats:
    """1 / (1 − R²) of each column on the others; NaN for one that was skipped."""
    factors = (solved.inverse**2).sum(axis=1) * solved.summary.squares[:-1]
    return np.where(factors > 0, factors, np.nan)


def condition_number(solved: LeastSquares) -> float | None:
    return float(np.linalg.cond(solved.triangle)) if solved.rank else None


def influential_rows(training: Scored, cooks_unit: float) -> list[InfluentialRow]:
    distances = training.influence / cooks_unit
    return [
        InfluentialRow(
            row=training.rows.index[i], cooks_distance=distances[i], leverage=training.leverage[i]
        )
        for i in np.argsort(-distances, kind="stable")[:_INFLUENTIAL_ROWS]
    ]
