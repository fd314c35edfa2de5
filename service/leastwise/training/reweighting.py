"""Poisson regression by iteratively reweighted least squares, which is Newton's method.

About the current means μ, the likelihood is that of least squares with the response
log μ + (y − μ) / μ and the weight μ. Each step is one pass that summarises those rows, so counts
stream and absorb categories as least squares does. The last summary gives the standard errors.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy import special

from leastwise.arrays import Floats, Progress, no_progress
from leastwise.errors import Invalid, Notice, counted, quote, quote_all
from leastwise.features.blueprint import Blueprint
from leastwise.features.rows import Rows
from leastwise.features.summaries import summarise_terms
from leastwise.model.functions.linear import Linear
from leastwise.model.functions.rate import Rate, log_exposures
from leastwise.model.model import SolverReport
from leastwise.model.predictor import Predictor
from leastwise.solvers.summary import Summary, merge
from leastwise.stats.links import CountLink
from leastwise.training.solution import Linearised, Solution
from leastwise.training.training import Training

_VANISHED = 1e-5  # of the mean count
_STILL_MOVING = 0.01  # a step in a weight, on terms that span about 1


@dataclass(frozen=True)
class _Sums:
    summary: Summary
    deviance: float
    saturated: float  # the log likelihood of means that equal the counts
    n_vanished: int  # zeros whose mean has all but reached zero

    def __add__(self, other: Self) -> "_Sums":
        return _Sums(
            merge([self.summary, other.summary]),
            self.deviance + other.deviance,
            self.saturated + other.saturated,
            self.n_vanished + other.n_vanished,
        )


def fit_counts(
    training: Training,
    progress: Progress,
    max_iter: int,
    tol: float,
    start: Predictor | None = None,
) -> Solution:
    """Stops after a step that was to gain under `tol` of the deviance.

    With a `start`, only the predictor is wanted, so there is no pass for the standard errors.
    """
    blueprint, mean = training.blueprint, float(training.summary.mean[-1])
    size = (
        blueprint.layout.block_rows if training.summary.factored else blueprint.layout.compact_rows
    )
    work = partial(_sum_rows, blueprint, training.summary.factored, mean)
    predictor, best, lowest, converged = start, None, np.inf, False
    for iteration in range(max_iter + 1):
        progress(iteration / (iteration + 3))
        sums = training.rows.total(partial(work, predictor), size, no_progress)
        if mean == 0:
            raise Invalid("Every count in the rows to fit is 0, so there is no rate to learn.")
        slack = (tol + 1e-12) * min(
            abs(sums.deviance), lowest
        ) + 1e-13 * mean * training.summary.weight
        if best and predictor and not sums.deviance <= lowest + slack and iteration < max_iter:
            predictor = _halfway(training, best, predictor)  # the step went too far
            continue
        reweighted = replace(training, summary=sums.summary)
        following = _as_predictor(training, reweighted.linear(reweighted.least_squares.fits()))
        if predictor and (converged or iteration == max_iter):
            break
        if predictor is not None:
            converged = _gain(sums.summary, predictor, following) <= slack
        if converged and start:
            return Solution(following, SolverReport(iterations=iteration + 1))
        if predictor is not start:
            best, lowest = predictor, sums.deviance
        predictor = following
    assert predictor
    report = SolverReport(converged=converged, iterations=iteration)
    return _with_inference(Solution(predictor, report), reweighted, following, sums)


def _sum_rows(
    blueprint: Blueprint, factored: bool, mean: float, predictor: Predictor | None, rows: Rows
) -> _Sums:
    counts = rows.target
    if (counts < 0).any():
        row = int((counts < 0).argmax())
        raise Invalid(
            f"Column {quote(blueprint.layout.target.name)}, row {rows.index[row]}: "
            f"{counts[row]:g} is below 0, and poisson is for counts."
        )
    with np.errstate(all="ignore"):  # which a thread does not inherit
        if predictor is None:
            responses = np.log((counts + abs(mean or 1)) / 2)
        else:
            responses = predictor.respond(rows.numbers, rows.codes)
        means, working = np.exp(responses), CountLink().linearised(rows, responses)
        of_rate = replace(
            working, response=working.response - log_exposures(blueprint, rows.numbers)
        )
        (summary,) = summarise_terms(blueprint, of_rate, factored, [np.arange(len(rows))])
        best = special.xlogy(counts, counts) - counts
        return _Sums(
            summary,
            2 * float(rows.weights @ (best - (counts * responses - means))),
            float(rows.weights @ (best - special.gammaln(counts + 1))),
            int(np.count_nonzero((counts == 0) & (means < _VANISHED * mean))),
        )


def _as_predictor(training: Training, linear: Linear) -> Predictor:
    blueprint = training.blueprint
    if (name := blueprint.layout.exposure) is None:
        return training.predictor(linear)
    usual = blueprint.means[blueprint.layout.number_places[name]]
    return training.predictor(Rate(intercept=linear.intercept, weights=linear.weights, usual=usual))


def _coefficients(predictor: Predictor) -> Floats:
    function = predictor.function
    assert isinstance(function, Linear)
    return np.append(function.intercept, function.weights)


def _halfway(training: Training, one: Predictor, other: Predictor) -> Predictor:
    middle = (_coefficients(one) + _coefficients(other)) / 2
    return _as_predictor(training, Linear(intercept=middle[0], weights=middle[1:]))


def _gain(summary: Summary, predictor: Predictor, following: Predictor) -> float:
    """Newton's decrement: the fall in deviance that the step is expected to bring."""
    if predictor.blueprint is not following.blueprint:
        return np.inf
    step = _coefficients(following) - _coefficients(predictor)
    slopes, effects = np.split(step[None, 1:], [summary.width], axis=1)
    without_response = summary.select(
        np.arange(summary.width + 1), np.append(np.ones(summary.width), np.inf)
    )
    effects = effects if effects.size else np.zeros((1, 1))
    return float(without_response.squared_errors(slopes, step[:1], effects)[0])


def _with_inference(
    solution: Solution, reweighted: Training, following: Predictor, sums: _Sums
) -> Solution:
    """Where some rows can be told apart and all their counts are 0, a coefficient has no finite
    best value. It is still falling when the rest have settled, and its rows show no dispersion."""
    steps = np.abs(_coefficients(following) - _coefficients(solution.predictor))
    unbounded = (steps > _STILL_MOVING) & solution.report.converged
    notices = []
    if unbounded[1:].any():
        summary, layout = reweighted.summary, reweighted.blueprint.layout
        # An empty reference level is one parameter, though it moves all the other levels'.
        idle = max(sums.n_vanished - (1 if unbounded[0] else int(unbounded.sum())), 0)
        reweighted = replace(reweighted, summary=replace(summary, count=summary.count - idle))
        places = np.flatnonzero(unbounded[1:])
        message = (
            f"Some rows that the terms single out have only counts of 0, so "
            f"{counted(len(places), 'coefficient')} could grow without end: "
            f"{quote_all([layout.names[place] for place in places], 5)}. They have no p-value. "
            "Merge or drop such levels; if one is the `reference`, choose another."
        )
        column = layout.columns_of(layout.terms[places[0]])[0]
        notices.append(Notice(code="only_zeros", column=column, message=message))
    log_likelihood = sums.saturated - sums.deviance / 2
    return replace(
        solution, notices=notices, linearised=Linearised(reweighted, log_likelihood, unbounded)
    )
