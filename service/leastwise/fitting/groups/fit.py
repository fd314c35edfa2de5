"""A fit with `by`, from top to bottom.

The groups share a plan: the columns' types and levels, any knots, and the folds. A candidate is
all the groups' models together, so `select` chooses one algorithm and degree for them all.
"""

from leastwise.algorithms.algorithm import Approach
from leastwise.data.context import RunContext, stretch
from leastwise.fitting.groups.describe import describe_groups
from leastwise.fitting.groups.plan import make_group_plan
from leastwise.fitting.groups.search import GroupCandidate, GroupSummariser
from leastwise.fitting.scan import Scanned
from leastwise.fitting.select import select
from leastwise.model.model import Model


def fit_groups(scanned: Scanned, approach: Approach, context: RunContext) -> Model:
    progress = context.progress
    plan = make_group_plan(scanned, approach, stretch(progress, 0, 0.03))
    candidate = select(GroupSummariser(plan, context), approach, stretch(progress, 0.03, 0.78))
    assert isinstance(candidate, GroupCandidate)
    pooled = candidate.pooled.solve(stretch(progress, 0.78, 0.82))
    members = candidate.fit_members(pooled.predictor, stretch(progress, 0.82, 0.97))
    return describe_groups(plan, candidate, pooled, members)
