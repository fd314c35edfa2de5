"""Standard errors, tests and information criteria for ordinary least squares."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy import special

from leastwise.arrays import Floats
from leastwise.fields import Statistic, Stored
from leastwise.solvers.least_squares import LeastSquares
from leastwise.stats.sandwich import Sandwich
from leastwise.stats.whitening import Whitening


class TermInference(Stored):
    std_error: Statistic
    t: Statistic
    p_value: Statistic
    lower: Statistic = Field(description="Of the 95% confidence interval.")
    upper: Statistic


class Inference(Stored):
    intercept: TermInference | None
    coefficients: dict[str, TermInference | None] = Field(description="Null for an aliased term.")
    residual_sd: Statistic
    df_residual: int = Field(ge=1, lt=2**63)
    r2: Statistic
    adjusted_r2: Statistic
    f_statistic: Statistic
    f_p_value: Statistic
    aic: Statistic
    bic: Statistic


@dataclass(frozen=True)
class Regression:
    """A least-squares fit, after its residuals have been summed."""

    solved: LeastSquares
    whitening: Whitening
    intercept: bool
    sse: float
    log_weights: float
    sandwich: Sandwich | None

    @property
    def n_parameters(self) -> int:
        return self.solved.rank + self.intercept * len(self.whitening.means)

    @property
    def df(self) -> int:
        return self.solved.summary.count - self.n_parameters

    @property
    def variance(self) -> float:
        return self.sse / self.df

    def standard_errors(self, raw_inverse: Floats) -> Floats:
        """For the intercept, each raw term and, if there are strata, each one against the first.

        `raw_inverse` is the whitening's inverse, carried over to the constant and the raw terms.
        """
        whitening = self.whitening
        centres = whitening.means @ whitening.inverse
        # Each estimate is a combination of independent parts: the first stratum's mean response,
        # and the whitened slopes.
        of_mean = np.zeros(len(raw_inverse))
        of_mean[0] = np.sqrt(whitening.mean_variances[0])
        parts = np.column_stack([of_mean, raw_inverse])
        parts[0, 1:] -= centres[0]
        sizes = np.abs(parts).max(axis=1)  # squares of raw units could overflow
        parts /= sizes[:, None]
        if self.sandwich:
            variances = ((parts @ self.sandwich.meat) * parts).sum(axis=1)
            variances[((parts @ self.sandwich.blind) * parts).sum(axis=1) > 1e-8] = np.nan
            if len(centres) > 1:  # the sandwich holds nothing of the strata' own means
                variances[0] = np.nan
                return np.append(sizes * np.sqrt(variances), np.full(len(centres), np.nan))
            return np.asarray(sizes * np.sqrt(variances))
        errors = sizes * np.linalg.norm(parts, axis=1)
        if len(centres) > 1:
            of_means = whitening.mean_variances + whitening.mean_variances[0]
            errors = np.append(
                errors, np.sqrt(of_means + ((centres - centres[0]) ** 2).sum(axis=1))
            )
        return np.asarray(errors * np.sqrt(self.variance))

    def f_statistic(self, explained: float, tested: int) -> float:
        """With robust errors, the Wald statistic that all slopes are zero."""
        if not tested:
            return np.nan
        if self.sandwich is None:
            return float(np.divide(explained / tested, self.variance))
        if self.sandwich.blind.any() or self.solved.summary.stratified:
            return np.nan
        slopes = self.solved.projection
        return float(slopes @ np.linalg.lstsq(self.sandwich.meat[1:, 1:], slopes)[0] / tested)


def infer(
    regression: Regression, estimates: Floats, errors: Floats, names: list[str | None]
) -> Inference:
    """`estimates` and `errors` start with the intercept. Terms with no name are not reported."""
    count, df, sse = regression.solved.summary.count, regression.df, regression.sse
    t = estimates / errors
    margins = special.stdtrit(df, 0.975) * errors
    columns = (
        errors,
        t,
        2 * special.stdtr(df, -np.abs(t)),
        estimates - margins,
        estimates + margins,
    )
    fields = TermInference.model_fields
    intercept, *terms = [
        None if np.isnan(row[0]) else TermInference(**dict(zip(fields, row, strict=True)))
        for row in np.column_stack(columns).tolist()
    ]
    total = regression.solved.summary.squares[-1]
    tested = regression.n_parameters - regression.intercept
    f_statistic = regression.f_statistic(max(total - sse, 0), tested)
    deviance = count * (np.log(2 * np.pi * sse / count) + 1) - regression.log_weights
    return Inference(
        intercept=intercept if regression.intercept else None,
        coefficients={name: t for name, t in zip(names, terms, strict=True) if name is not None},
        residual_sd=np.sqrt(regression.variance),
        df_residual=df,
        r2=1 - sse / total,
        adjusted_r2=1 - sse / total * (count - regression.intercept) / df,
        f_statistic=f_statistic,
        f_p_value=special.fdtrc(tested, df, f_statistic),
        aic=deviance + 2 * regression.n_parameters,
        bic=deviance + np.log(count) * regression.n_parameters,
    )
