"""A fit, from top to bottom. Each step has a file of its name."""

import numpy as np

from leastwise.algorithms.algorithm import Approach
from leastwise.algorithms.registry import FitOptions
from leastwise.data.context import RunContext, stretch
from leastwise.data.files import opened
from leastwise.fitting.describe import describe
from leastwise.fitting.groups.fit import fit_groups
from leastwise.fitting.plan import make_plan
from leastwise.fitting.refit import with_request
from leastwise.fitting.scan import Scanned, scan_source, scan_table
from leastwise.fitting.score import score
from leastwise.fitting.select import select
from leastwise.fitting.solve import solve
from leastwise.fitting.summarise import Summariser
from leastwise.model.model import Model
from leastwise.tables.table import Table


def fit(table: Table | None, options: FitOptions, context: RunContext) -> Model:
    approach = options.approach()
    with opened(table, options, context) as (pieces, run):
        if table:
            model = fit_rows(scan_table(table, approach), approach, context.during(0.02, 1))
        else:
            scanned = scan_source(pieces, run, approach, context.during(0, 0.2))
            model = fit_rows(scanned, approach, context.during(0.2, 1))
    return with_request(model, options, table, pieces)


# What overflows or is undefined ends as a null statistic or a clear error, never as a warning.
@np.errstate(all="ignore")
def fit_rows(scanned: Scanned, approach: Approach, context: RunContext) -> Model:
    if approach.by is not None:
        return fit_groups(scanned, approach, context)
    approach, progress = approach.for_rows(scanned.dataset.counts.n_rows), context.progress
    # Roughly the share of the time that has gone when each step starts, so that progress is even.
    selecting = 0.02 if approach.needs_rows else 0.2
    plan = make_plan(scanned, approach, stretch(progress, 0, selecting))
    solving, scoring = 0.68, 0.7
    if approach.needs_rows:
        n_folds = len(plan.split.folds)
        solving, scoring = 0.05 + 0.85 * n_folds / (n_folds + 1), 0.92
    candidate = select(Summariser(plan, context), approach, stretch(progress, selecting, solving))
    solved = solve(candidate, stretch(progress, solving, scoring))
    scored = score(candidate, solved.solution, stretch(progress, scoring, 1))
    return describe(plan, candidate, solved, scored)
