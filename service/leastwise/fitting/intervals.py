"""What a model keeps for its intervals: exact ones where they hold, and held-out errors."""

from typing import NamedTuple

from leastwise.fitting.evidence import Evidence
from leastwise.fitting.plan import Plan
from leastwise.fitting.score import Scores
from leastwise.model.predictor import Predictor
from leastwise.stats.inference import Regression
from leastwise.stats.intervals import ConformalIntervals, ExactIntervals
from leastwise.stats.links import CountLink
from leastwise.stats.sample import Scored, sample_size
from leastwise.stats.weighting import Cells, Weighting
from leastwise.tables.table import Column

_LARGEST_WHITENING = 1_000_000  # numbers that a model will store for exact intervals


class Intervals(NamedTuple):
    exact: ExactIntervals | None
    conformal: ConformalIntervals | None
    weighting: Weighting | None


def calibrate(plan: Plan, scores: Scores, evidence: Evidence) -> Intervals:
    layout, exact = evidence.predictor.blueprint.layout, None
    link = evidence.predictor.link
    if evidence.has_inference and scores.regression:
        is_even = evidence.variance_power == 1 and not evidence.spread
        exact = _exact(scores.regression, is_even, isinstance(link, CountLink))
    drawn = scores.sums.sample.drawn(sample_size(len(layout.order)))
    power = evidence.variance_power
    return Intervals(
        exact, *calibrate_held_out(evidence.predictor, drawn, plan.schema.weights, power)
    )


def calibrate_held_out(
    predictor: Predictor, drawn: Scored, weights: Column | None, power: float
) -> tuple[ConformalIntervals | None, Weighting | None]:
    layout, rows, weighting = predictor.blueprint.layout, drawn.rows, None
    errors = predictor.link.errors(rows, drawn.held_out)
    if weights:
        weighting = Weighting.learn(weights, power, layout, drawn, errors)
        errors /= weighting.expected_spreads(
            Cells(layout, rows.numbers, rows.codes, drawn.held_out)
        )
    return ConformalIntervals.calibrate(drawn.held_out, errors), weighting


def _exact(regression: Regression, is_even: bool, of_counts: bool) -> ExactIntervals | None:
    """Where the noise is uneven, a robust covariance still bounds the mean."""
    whitening, variance, sandwich = regression.whitening, regression.variance, regression.sandwich
    is_large = whitening.inverse.size + whitening.means.size > _LARGEST_WHITENING
    summary = regression.solved.summary
    if is_large or summary.crossing or (summary.stratified if sandwich else not is_even):
        return None
    return ExactIntervals(
        whitening=whitening,
        residual_sd=variance**0.5,
        df=regression.tests_df,
        covariance=sandwich.meat / variance + sandwich.blind if sandwich and variance else None,
        for_mean_only=of_counts or not is_even,
    )
