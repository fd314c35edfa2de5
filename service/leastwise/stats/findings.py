"""Plain sentences on what is wrong with a fit, and what to try next.

Each needs an effect that is large as well as sure, so that a million clean rows raise no alarm.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from leastwise.arrays import Floats
from leastwise.errors import counted, quote, quote_all
from leastwise.fields import Params
from leastwise.stats.advice import RIDGE, Advice, Suggestion, suggest
from leastwise.stats.diagnostics import Finding, FindingCode
from leastwise.stats.metrics import ErrorSums
from leastwise.stats.patterns import Pattern
from leastwise.stats.residuals import HypothesisTest, ResidualShape
from leastwise.stats.sample import EXTREMES, Scored

_HC3 = suggest(
    "Allow for uneven noise in the standard errors",
    "covariance=hc3 for standard errors that allow for it",
    covariance="hc3",
)


@dataclass(frozen=True)
class Setting:
    """What decides which advice could help."""

    degree: int
    is_linear: bool
    is_robust: bool
    of_counts: bool
    # The reply has standard errors that assume equal, independent noise, and no cluster was found.
    classical_errors: bool
    is_weighted: bool
    folds_in_time: bool
    on_overfit: list[Suggestion]
    on_curves: list[Suggestion]
    logging: Callable[[], list[Suggestion]]  # the target's logarithm, if it would fit better
    needs_penalty: bool  # which Huber's fit does not have
    may_smooth: list[str]  # the columns that could still be named in `smooth`
    may_add_calendar: list[str]
    vet: Callable[[list[Suggestion]], list[Suggestion]]  # keeps those that are new and can apply

    @property
    def on_far_rows(self) -> list[Suggestion]:
        return [suggest("Give far rows less say", algorithm="huber")] * (not self.needs_penalty)

    def finding(
        self, code: FindingCode, what: str, suggestions: list[Suggestion], column: str | None = None
    ) -> Finding:
        kept = self.vet(suggestions)
        message = what + f" Try {', or '.join(one.phrase for one in kept)}." * bool(kept)
        advice = [Advice(text=one.text, options=one.options) for one in kept]
        return Finding(code=code, column=column, message=message, advice=advice)


def leakage(columns: list[str], target: str, setting: Setting) -> Finding:
    what = (
        f"{quote(target)} can be computed exactly from {quote_all(columns)}, so the other columns "
        "play no part. That is a leak if it would not be known when you predict."
    )
    advice = suggest(f"Leave out {', '.join(columns)}", "listing it in `exclude`", exclude=columns)
    return setting.finding("leakage", what, [advice], columns[0])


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
    lower = [suggest("Choose the degree by cross-validation", degree="auto")] * (setting.degree > 1)
    return setting.finding("overfit", what, on_dates + lower + setting.on_overfit)


def underfit(r2: float, within_reach: float, limits: list[str], setting: Setting) -> Finding | None:
    """`within_reach` is the R² to expect of least squares on new rows. `limits` are the given
    options that may hold the model back."""
    if within_reach - max(r2, 0) <= 0.1:
        return None
    what = (
        f"The model explains {max(r2, 0):.0%} of the variation in its own rows, where plain least "
        f"squares would explain about {within_reach:.0%} in new ones."
    )
    phrase = f"leaving out {' and '.join(f'`{name}`' for name in limits)}"
    defaults = Suggestion("Use the default settings", phrase, dict.fromkeys(limits))
    plain = suggest(
        "Use plain least squares", algorithm="ols", **{"pca": None} if "pca" in limits else {}
    )
    advice = [defaults] * bool(limits) + [plain._replace(phrase="algorithm=ols")]
    return setting.finding("underfit", what, advice)


def nonlinear(pattern: Pattern | None, setting: Setting) -> Finding | None:
    if pattern is None:
        return None
    what = f"The residuals bend along {_along(pattern)}"
    straight = [name for name in pattern.columns if name in setting.may_smooth]
    advice = [*setting.on_curves, *(suggest(f"Let {n} bend", smooth=[n]) for n in straight)]
    if len(pattern.columns) == 2:
        first, second = pattern.columns
        what = f"The effect of {quote(first)} depends on {quote(second)}"
        pair = suggest(f"Let {first} and {second} act together", interactions=[f"{first}:{second}"])
        advice = [pair] * setting.is_linear + setting.on_curves
    what += f", which accounts for {pattern.share:.0%} of the squared error."
    advice += setting.logging()
    return setting.finding("nonlinear", what, advice, next(iter(pattern.columns), None))


def uneven_spread(test: HypothesisTest | None, df: int, count: int) -> Pattern | None:
    """From Breusch and Pagan's test, on `df` degrees of freedom. It sees all the columns at once.

    With many terms for the rows, uneven leverage alone would set it off.
    """
    if not (test and test.statistic and test.p_value is not None and df < count / 20):
        return None
    share = (test.statistic - df) / count
    return Pattern((), share) if test.p_value < 1e-4 and share > 0.02 else None


def heteroscedastic(pattern: Pattern | None, power: float, setting: Setting) -> Finding | None:
    """`power` is that of the weights which the noise's variance falls with."""
    if power != 1 and setting.classical_errors:
        what = "The errors' variance does not go as 1 / weight, which the standard errors assume."
        return setting.finding("heteroscedastic", what, [_HC3])
    if pattern is None:
        return None
    weights = suggest(
        "Give noisy rows less weight", "`weights` that are small where errors are large"
    )
    advice = (
        [_HC3] * setting.classical_errors
        + setting.logging()
        + [weights] * (not setting.is_weighted)
    )
    what = f"The size of the errors changes with {_along(pattern)}."
    return setting.finding("heteroscedastic", what, advice, next(iter(pattern.columns), None))


def is_serial(shape: ResidualShape, n_terms: int) -> bool:
    correlation, bound = shape.serial_correlation, max(0.2, 3.2 / np.sqrt(shape.count))
    # A level's residuals sum to zero, so in a table sorted by level they tend to alternate.
    return bool(correlation > bound or correlation < -bound - n_terms / shape.count)


def autocorrelated(shape: ResidualShape, setting: Setting) -> Finding:
    what = (
        f"Each residual is correlated with the one before it ({shape.serial_correlation:.2f}), so "
        "the rows are not independent."
    )
    in_time = suggest(
        "Test on later rows only", "cv_strategy=time if they are in time order", cv_strategy="time"
    )
    errors = suggest(
        "Allow for neighbouring rows in the standard errors",
        "covariance=newey_west for standard errors that allow for it in one series",
        covariance="newey_west",
    )
    advice = [in_time] * (not setting.folds_in_time)
    for date in setting.may_add_calendar[:1]:
        advice += [
            *setting.on_curves,
            suggest(f"Add the weekday and season of {date}", calendar=[date]),
        ]
    return setting.finding("autocorrelated", what, advice + [errors] * setting.classical_errors)


def clustered(column: str, more: Params, setting: Setting) -> Finding:
    """`more` are the options that keep the model itself as it is."""
    what = (
        f"Residuals go together within each {quote(column)}, so the rows are not independent, and "
        "the standard errors may be far too small."
    )
    phrase = f"cluster={column}" + ", and name it in `features` to keep it there" * (
        "features" in more
    )
    advice = Suggestion(
        f"Cluster the standard errors by {column}", phrase, {"cluster": column, **more}
    )
    return setting.finding("clustered", what, [advice], column)


def unseen_clusters(column: str, setting: Setting) -> Finding:
    what = (
        f"Residuals go together within each {quote(column)}, so the held-out error may be too low "
        "for a new one."
    )
    advice = suggest(f"Test on whole groups of {column}", cv_strategy="group", group=column)
    return setting.finding("clustered", what, [advice], column)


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
    return setting.finding("non_normal", what, setting.logging() + setting.on_far_rows)


def logging_helps(targets: Floats, terms: Floats, weights: Floats) -> bool:
    """Whether least squares on these `terms` fits the logarithm of the (positive) targets better:
    with a far higher likelihood, and with smaller errors in the targets' own units."""
    shares, responses = (
        weights / weights.sum(),
        np.column_stack([targets / targets.max(), np.log(targets)]),
    )
    terms = (terms - shares @ terms) / np.maximum(
        terms.std(axis=0), 1e-9 * np.abs(terms).max(axis=0) + 1e-300
    )
    weighted = terms.T * shares
    slopes = np.linalg.solve(weighted @ terms + 1e-6 * np.eye(len(weighted)), weighted @ responses)
    fitted = shares @ responses + terms @ slopes
    plain, logged = np.sqrt(shares @ (responses - fitted) ** 2) * [targets.max(), 1]
    misses = (
        shares @ np.abs([targets - fitted[:, 0] * targets.max(), targets - np.exp(fitted[:, 1])]).T
    )
    return bool(np.log(logged / plain) + responses[:, 1].mean() < -0.03 and misses[1] < misses[0])


def outlying_rows(training: Scored, sse: float, df: int, count: int, is_normal: bool) -> Scored:
    """By studentised residual, with Bonferroni's correction for `count` rows.

    Each row is judged with the worse ones set aside, so that they can't mask it (Rosner, 1983).
    """
    order = np.argsort(-np.abs(training.surprise))[: min(EXTREMES, df // 8 + 1)]
    squares, left = training.surprise[order] ** 2, df - np.arange(1, len(order) + 1)
    own = training.residuals[order] ** 2
    others = sse - (np.cumsum(own) - own) - squares
    studentised = np.sqrt(squares * left / np.maximum(others, sse * 1e-12))
    # A kernel's own errors grow towards the edges, and small counts have a long tail.
    studentised /= 1 if is_normal else 3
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
    cause, advice = "Check the data there.", setting.on_far_rows
    if np.isnan(flagged.rows.numbers[:5]).any(axis=1).mean() > 0.5:
        cause = "Most have a gap that was filled with the mean."
        advice = [suggest("Drop the rows with a gap", missing="drop")]
    elif tilts_the_fit(flagged):
        cause, advice = "Check the features there: values so extreme pull the fit towards them.", []
    elif setting.is_robust or setting.of_counts:
        advice = [suggest("Leave those rows out", "`weights` of 0 to leave them out")]
    what = (
        f"{number} far from the fit (the worst: {rows}) account{'s' * (len(flagged) == 1)} "
        f"for {share:.0%} of the squared error. {cause}"
    )
    return setting.finding("outliers", what, advice)


def tilts_the_fit(outlying: Scored) -> bool:
    return bool((outlying.leverage > 0.75).any())


def collinear(
    names: list[str], inflation: Floats, gains: Floats, setting: Setting
) -> Finding | None:
    """`gains` are the shares by which the squared error would grow without each column."""
    order = [i for i in np.argsort(-inflation) if inflation[i] > 10]
    if not order:
        return None
    what = (
        f"Other columns nearly determine {quote_all([names[i] for i in order], 5)} (variance "
        f"inflation up to {inflation[order[0]]:,.0f}), so their coefficients are unstable."
    )
    idlest = min(order, key=gains.__getitem__)
    is_spare = len(order) > 1 and gains[idlest] < 0.02
    leaving = suggest(
        f"Leave out {names[idlest]}",
        f"listing {quote(names[idlest])} in `exclude`",
        exclude=[names[idlest]],
    )
    return setting.finding("collinear", what, [leaving] * int(is_spare) + [RIDGE], names[order[0]])


def _rmse(errors: ErrorSums) -> str:
    return f"{float(f'{errors.mse**0.5:.3g}'):,.12g}"


def _along(pattern: Pattern) -> str:
    return quote(pattern.columns[0]) if pattern.columns else "the fitted values"
