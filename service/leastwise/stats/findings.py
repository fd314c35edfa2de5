"""Plain sentences on what is wrong with a fit, and what to try next.

Each needs an effect that is large as well as sure, so that a million clean rows raise no alarm.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from leastwise.arrays import Floats
from leastwise.errors import counted, quote, quote_all
from leastwise.stats.advice import Advice, advise
from leastwise.stats.diagnostics import Finding, FindingCode
from leastwise.stats.metrics import ErrorSums
from leastwise.stats.patterns import Pattern
from leastwise.stats.residuals import HypothesisTest, ResidualShape
from leastwise.stats.sample import EXTREMES, Scored

_HUBER = advise("algorithm=huber", algorithm="huber")


@dataclass(frozen=True)
class Setting:
    """What has been tried already, so that advice does not repeat it."""

    degree: int
    is_linear: bool
    is_robust: bool
    of_counts: bool
    classical_errors: bool  # the reply has standard errors that assume equal, independent noise
    may_log_target: bool
    folds_in_time: bool
    target: str
    on_overfit: list[Advice]
    on_curves: list[Advice]
    may_smooth: list[str]  # the columns that could still be named in `smooth`
    may_add_calendar: list[str]

    @property
    def logging(self) -> list[Advice]:
        return [advise(f"log={self.target[:60]}", log=[self.target])] * self.may_log_target


def _finding(
    code: FindingCode, what: str, advice: list[Advice], column: str | None = None
) -> Finding:
    suggestion = f" Try {', or '.join(one.text for one in advice)}." if advice else ""
    return Finding(code=code, column=column, message=what + suggestion, advice=advice)


def leakage(columns: list[str], target: str) -> Finding:
    what = (
        f"{quote(target)} can be computed exactly from {quote_all(columns)}, so the other columns "
        "play no part. That is a leak if it would not be known when you predict."
    )
    return _finding(
        "leakage", what, [advise("listing it in `exclude`", exclude=columns)], columns[0]
    )


def overfit(train: ErrorSums, held_out: ErrorSums, setting: Setting) -> Finding | None:
    chance = 1 + 2 * np.sqrt(2 / held_out.count) * (held_out.count < train.count / 2)
    chance *= 2 if setting.folds_in_time else 1  # the early folds learn from few rows
    matters = held_out.mse - train.mse > 0.05 * train.scatter / train.weight > 0
    if not (matters and held_out.mse > 2 * chance * train.mse):
        return None
    what = (
        f"The error is {_rmse(held_out)} on rows that the model did not see, "
        f"against {_rmse(train)} on those it did."
    )
    # Along a date, a trend or a season that the model lacks is the likelier cause.
    on_dates = setting.on_curves if setting.folds_in_time and setting.may_add_calendar else []
    return _finding("overfit", what, on_dates + setting.on_overfit)


def nonlinear(pattern: Pattern | None, setting: Setting) -> Finding | None:
    if pattern is None:
        return None
    what = f"The residuals bend along {_along(pattern)}"
    straight = [name for name in pattern.columns if name in setting.may_smooth]
    advice = [*setting.on_curves, *(advise(f"smooth={name}", smooth=[name]) for name in straight)]
    if len(pattern.columns) == 2:
        first, second = pattern.columns
        what = f"The effect of {quote(first)} depends on {quote(second)}"
        if setting.is_linear:
            text = f"interactions={first[:60]}:{second[:60]}"
            advice = [advise(text, interactions=[f"{first}:{second}"]), *setting.on_curves]
    what += f", which accounts for {pattern.share:.0%} of the squared error."
    return _finding("nonlinear", what, advice, next(iter(pattern.columns), None))


def heteroscedastic(
    pattern: Pattern | None, test: HypothesisTest | None, df: int, count: int, setting: Setting
) -> Finding | None:
    """`test` is Breusch-Pagan's, on `df` degrees of freedom. It sees all the columns at once.

    With many terms for the rows, uneven leverage alone would set it off.
    """
    if pattern is None and test and test.statistic and test.p_value is not None and df < count / 20:
        share = (test.statistic - df) / count
        pattern = Pattern((), share) if test.p_value < 1e-4 and share > 0.02 else None
    if pattern is None:
        return None
    robust_errors = advise("covariance=hc3 for honest standard errors", covariance="hc3")
    advice = [robust_errors] * setting.classical_errors + setting.logging
    advice.append(advise("`weights` that are small where the errors are large"))
    what = f"The size of the errors changes with {_along(pattern)}."
    return _finding("heteroscedastic", what, advice, next(iter(pattern.columns), None))


def weights_are_no_precisions(setting: Setting) -> Finding:
    what = "The errors' variance does not go as 1 / weight, which the standard errors assume."
    return _finding("heteroscedastic", what, [advise("covariance=hc3", covariance="hc3")])


def autocorrelated(shape: ResidualShape, n_terms: int, setting: Setting) -> Finding | None:
    correlation, bound = shape.serial_correlation, max(0.2, 3.2 / np.sqrt(shape.count))
    # A level's residuals sum to zero, so in a table sorted by level they tend to alternate.
    if not (correlation > bound or correlation < -bound - n_terms / shape.count):
        return None
    in_time = advise("cv_strategy=time, if they are in time order", cv_strategy="time")
    errors = advise("covariance=newey_west for honest standard errors", covariance="newey_west")
    what = (
        f"Each residual is correlated with the one before it ({correlation:.2f}), so the rows are "
        "not independent."
    )
    advice = [in_time] * (not setting.folds_in_time)
    if dates := setting.may_add_calendar:
        advice += [*setting.on_curves, advise(f"calendar={dates[0]}", calendar=dates[:1])]
    return _finding("autocorrelated", what, advice + [errors] * setting.classical_errors)


def non_normal(shape: ResidualShape, setting: Setting) -> Finding | None:
    skew, kurtosis = shape.skew_and_kurtosis
    p_value = shape.jarque_bera().p_value
    if p_value is None or p_value > 1e-5 or (abs(skew) < 0.8 and kurtosis < 2):
        return None
    how = f"are skewed ({skew:.1f})" if abs(skew) >= 0.8 else "have heavy tails"
    what = (
        f"The residuals {how}, so a few rows weigh heavily on the fit, and intervals that assume "
        "normal errors are approximate."
    )
    return _finding("non_normal", what, [*(setting.logging if skew >= 0.8 else []), _HUBER])


def outlying_rows(training: Scored, sse: float, df: int, count: int, setting: Setting) -> Scored:
    """By studentised residual, with Bonferroni's correction for `count` rows.

    Each row is judged with the worse ones set aside, so that they can't mask it (Rosner, 1983).
    """
    order = np.argsort(-np.abs(training.surprise))[: min(EXTREMES, df // 8 + 1)]
    squares, left = training.surprise[order] ** 2, df - np.arange(1, len(order) + 1)
    own = training.residuals[order] ** 2
    others = sse - (np.cumsum(own) - own) - squares
    studentised = np.sqrt(squares * left / np.maximum(others, sse * 1e-12))
    # A kernel's own errors grow towards the edges, and small counts have a long tail.
    studentised /= 1 if setting.is_linear and not setting.of_counts else 3
    beyond = np.flatnonzero(studentised > -special.stdtrit(left, 0.0005 / count))
    return training[order[: beyond.max(initial=-1) + 1]]


def outliers(flagged: Scored, share: float, setting: Setting) -> Finding | None:
    """`flagged` has the worst first, and `share` is their part of the squared error."""
    if share < 0.02:
        return None
    rows = ", ".join(map(str, flagged.rows.index[:5]))
    number = (
        f"At least {EXTREMES} rows" if len(flagged) >= EXTREMES else counted(len(flagged), "row")
    )
    cause, advice = "Check the data there.", [_HUBER]
    if np.isnan(flagged.rows.numbers[:5]).any(axis=1).mean() > 0.5:
        cause = "Most have a gap that was filled with the mean."
        advice = [advise("missing=drop", missing="drop")]
    elif tilts_the_fit(flagged):
        cause, advice = "Check the features there: values so extreme pull the fit towards them.", []
    elif setting.is_robust or setting.of_counts:
        advice = [advise("`weights` of 0 to leave them out")]
    what = (
        f"{number} far from the fit (the worst: {rows}) account{'s' * (len(flagged) == 1)} "
        f"for {share:.0%} of the squared error. {cause}"
    )
    return _finding("outliers", what, advice)


def tilts_the_fit(outlying: Scored) -> bool:
    return bool((outlying.leverage > 0.75).any())


def collinear(names: list[str], inflation: Floats) -> Finding | None:
    order = [i for i in np.argsort(-inflation) if inflation[i] > 10]
    if not order:
        return None
    what = (
        f"Other columns nearly determine {quote_all([names[i] for i in order], 5)} (variance "
        f"inflation up to {inflation[order[0]]:,.0f}), so their coefficients are unstable."
    )
    advice = [
        advise("listing one in `exclude`", exclude=[names[order[0]]]),
        advise("algorithm=ridge", algorithm="ridge"),
    ]
    return _finding("collinear", what, advice, names[order[0]])


def _rmse(errors: ErrorSums) -> str:
    return f"{float(f'{errors.mse**0.5:.3g}'):,.12g}"


def _along(pattern: Pattern) -> str:
    return quote(pattern.columns[0]) if pattern.columns else "the fitted values"
