"""Standard errors, tests and information criteria for ordinary least squares."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy import special
from scipy.linalg import lapack

from leastwise.arrays import Floats
from leastwise.fields import Statistic, Stored, optional
from leastwise.solvers.least_squares import LeastSquares
from leastwise.stats.sandwich import Sandwich
from leastwise.stats.whitening import Whitening


class TermInference(Stored):
    std_error: Statistic
    t: Statistic
    p_value: Statistic
    lower: Statistic = Field(description="Of the 95% confidence interval.")
    upper: Statistic


class JointTest(Stored):
    """That several coefficients are all zero."""

    f_statistic: Statistic
    df: int = Field(description="The coefficients tested.", ge=1, lt=2**63)
    p_value: Statistic


class Inference(Stored):
    intercept: TermInference | None
    coefficients: dict[str, TermInference | None] = Field(description="Null for an aliased term.")
    columns: dict[str, JointTest | None] | None = Field(
        description="For each column and interaction, the joint test of its terms. Null in a "
        "model that an earlier release fitted."
    )
    n_clusters: int | None = optional("With `cluster`. Tests have one degree of freedom fewer.")
    residual_sd: Statistic
    dispersion: Statistic = optional("poisson: the variance of a count, over its mean.")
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
    log_jacobian: float  # of the weighted responses, by the targets
    rounding: float  # a sum of squares below which there is only rounding error
    sandwich: Sandwich | None

    @property
    def n_parameters(self) -> int:
        return self.solved.rank + self.intercept * self.solved.summary.n_intercepts

    @property
    def df(self) -> int:
        return self.solved.summary.count - self.n_parameters

    @property
    def variance(self) -> float:
        return self.sse / self.df

    @property
    def tests_df(self) -> int:
        clusters = self.sandwich and self.sandwich.n_clusters
        return clusters - 1 if clusters else self.df

    @property
    def is_exact(self) -> bool:
        return self.sse <= self.rounding

    def standard_errors(self, raw_inverse: Floats) -> tuple[Floats, Floats]:
        """For the intercept, each raw term and, if there are strata, each one against the first.

        `raw_inverse` is the whitening's inverse, carried over to the constant and the raw terms.
        Also returns the classical errors for σ = 1.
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
        units = sizes * np.linalg.norm(parts, axis=1)
        if len(centres) > 1:
            of_means = whitening.mean_variances + whitening.mean_variances[0]
            units = np.append(units, np.sqrt(of_means + ((centres - centres[0]) ** 2).sum(axis=1)))
        if self.solved.summary.crossing:  # the levels' would take the inverse of their Gram matrix
            units[0] = units[len(sizes) :] = np.nan
        if self.sandwich is None:
            return units * np.sqrt(self.variance), units
        variances = ((parts @ self.sandwich.meat) * parts).sum(axis=1)
        variances[self.sandwich.blind_to(parts)] = np.nan
        errors = np.full(len(units), np.nan)
        errors[: len(sizes)] = sizes * np.sqrt(variances)
        if len(centres) > 1:  # the sandwich holds nothing of the strata's own means
            errors[0] = np.nan
        return errors, units

    def wald_test(self, directions: Floats) -> JointTest | None:
        """That the whitened slopes are zero along `directions`: (tested, rank), orthonormal."""
        slopes = directions @ self.solved.projection
        if self.sandwich is None or (self.is_exact and slopes @ slopes <= self.rounding):
            return self.f_test(float(slopes @ slopes), len(slopes))
        directions = np.pad(directions, ((0, 0), (1, 0)))
        if len(slopes) > self.tests_df or self.sandwich.blind_to(directions).any():
            return None
        factor, failed_at = lapack.dpotrf(directions @ self.sandwich.meat @ directions.T)
        if failed_at or factor.diagonal().min() <= 1e-6 * factor.diagonal().max():
            return None
        standardised = lapack.dtrtrs(factor, slopes, trans=1)[0]
        return self.joint_test(standardised @ standardised / len(slopes), len(slopes))

    def f_test(self, explained: float, tested: int) -> JointTest | None:
        """The classical test of terms that take `explained` off the SSE."""
        if self.sandwich or not tested or (self.is_exact and explained <= self.rounding):
            return None
        return self.joint_test(np.divide(max(explained, 0) / tested, self.variance), tested)

    def joint_test(self, statistic: float, tested: int) -> JointTest:
        p_value = special.fdtrc(tested, self.tests_df, statistic)
        return JointTest(f_statistic=statistic, df=tested, p_value=p_value)

    def overall_test(self) -> JointTest | None:
        """Against the intercept alone."""
        summary = self.solved.summary
        if self.sandwich and self.solved.rank and not summary.stratified:
            return self.wald_test(np.eye(self.solved.rank))
        return self.f_test(summary.squares[-1] - self.sse, self.n_parameters - self.intercept)

    def term_tests(
        self, estimates: Floats, errors: Floats, units: Floats
    ) -> list[TermInference | None]:
        """`errors` and `units` are from `standard_errors`."""
        t, margins = estimates / errors, special.stdtrit(self.tests_df, 0.975) * errors
        p_values = 2 * special.stdtr(self.tests_df, -np.abs(t))
        table = np.column_stack([errors, t, p_values, estimates - margins, estimates + margins])
        if self.is_exact:  # a true zero and its error are then both noise, and so is their ratio
            table[(estimates / units) ** 2 <= self.rounding, 1:] = np.nan
        fields = TermInference.model_fields
        return [
            None if math.isnan(row[0]) else TermInference(**dict(zip(fields, row, strict=True)))
            for row in table.tolist()
        ]

    def inference(
        self,
        intercept: TermInference | None,
        coefficients: dict[str, TermInference | None],
        columns: dict[str, JointTest | None],
    ) -> Inference:
        summary, overall = self.solved.summary, self.overall_test()
        count, unexplained = summary.count, self.sse / summary.squares[-1]
        deviance = count * (np.log(2 * np.pi * self.sse / count) + 1) - 2 * self.log_jacobian
        deviance = np.nan if self.is_exact else deviance
        return Inference(
            intercept=intercept if self.intercept else None,
            coefficients=coefficients,
            columns=columns,
            n_clusters=self.sandwich.n_clusters if self.sandwich else None,
            residual_sd=np.sqrt(self.variance),
            df_residual=self.df,
            r2=1 - unexplained,
            adjusted_r2=1 - unexplained * (count - self.intercept) / self.df,
            f_statistic=overall.f_statistic if overall else None,
            f_p_value=overall.p_value if overall else None,
            aic=deviance + 2 * self.n_parameters,
            bic=deviance + np.log(count) * self.n_parameters,
        )
