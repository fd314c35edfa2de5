"""What a grouped model keeps for its intervals: each group's noise, and the pooled model's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.arrays import Floats, Mask
from leastwise.features.rows import HELD_OUT
from leastwise.fitting.groups.members import Members
from leastwise.fitting.groups.plan import GroupPlan
from leastwise.fitting.groups.score import AllScored
from leastwise.fitting.groups.search import GroupCandidate
from leastwise.fitting.intervals import calibrate_held_out
from leastwise.stats.group_intervals import (
    ExactGroupIntervals,
    GroupIntervals,
    HeldOutGroupIntervals,
)
from leastwise.stats.intervals import ConformalIntervals
from leastwise.stats.sample import sample_size
from leastwise.stats.weighting import Weighting, variance_power


class Intervals(NamedTuple):
    own: GroupIntervals
    pooled: ConformalIntervals | None
    weighting: Weighting | None


def calibrate(
    plan: GroupPlan,
    candidate: GroupCandidate,
    members: Members,
    own: AllScored,
    pooled: AllScored,
    was_pooled: Mask,
) -> Intervals:
    """`was_pooled` is as `pooled_in_folds` gives it."""
    rows, layout, count = plan.rows, own.predictor.blueprint.layout, len(members.groups)
    owners = own.predictor.grouped.members(rows.codes)
    is_own = owners < count
    is_drawn = own.scored.ticket < sample_size(len(layout.order))
    is_fitted = is_own & (rows.part != HELD_OUT)
    counted = np.where(is_fitted, owners, count)  # the other rows go to a spare bin
    sizes = np.bincount(counted, minlength=count)[:count]

    def sums(values: Floats) -> Floats:
        return np.bincount(counted, values, count)[:count].astype(float)

    power = 1.0
    if plan.schema.weights:  # do residuals follow the weights, within groups?
        spreads = np.sqrt(sums(own.scored.residuals**2) / sizes)
        chosen = np.flatnonzero(is_fitted & is_drawn)
        drawn = own.scored[chosen]
        relative = np.nan_to_num(drawn.residuals / spreads[owners[chosen]])
        power = variance_power(replace(drawn, residuals=relative))
    roots = rows.weights ** (power / 2)
    squares = sums((own.predictor.link.errors(rows, own.scored.fitted) * roots) ** 2)

    exact = held_out = None
    intercept = candidate.algorithm.fit_intercept
    # Filled gaps would pass for observations, and make the intervals too narrow.
    if len(members.ranks) and power == 1 and not plan.pooled.stats.gaps.any():
        df = np.maximum(sizes - members.ranks - intercept, 1)
        exact = ExactGroupIntervals(
            sds=np.sqrt(squares / df),
            df=df,
            inverses=members.inverses,
            mean_variances=intercept / sums(rows.weights),
        )
    if exact is None or plan.pooled.split.timeline:  # a forecast errs by more than the noise
        errors = own.held_out_errors() * roots
        usable = is_own & ~was_pooled & np.isfinite(errors)
        # For a group with few held-out rows: its residuals, corrected as for least squares.
        spent = np.minimum(layout.ungrouped.n_terms + intercept, sizes - 1)
        spare_df = (sizes - spent).astype(float)
        spare_sds = np.sqrt(squares / spare_df * (1 + spent / sizes))
        held_out = HeldOutGroupIntervals.calibrate(
            errors[usable], owners[usable], is_drawn[usable], spare_sds, spare_df
        )

    drawn = replace(pooled.scored, rows=rows)[np.flatnonzero(is_drawn)]
    drawn = drawn[np.argsort(drawn.rows.position)]
    of_pooled = calibrate_held_out(own.predictor, drawn, plan.schema.weights, power)
    return Intervals(GroupIntervals(exact=exact, held_out=held_out), *of_pooled)
