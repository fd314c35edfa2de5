"""From a table and options to a model: read, tune, solve, score, describe."""

import numpy as np

from leastwise.errors import Notice
from leastwise.features.rows import Schema
from leastwise.models import notices
from leastwise.models.algorithms import solve
from leastwise.models.coefficients import RawTerms, refine_least_squares
from leastwise.models.dataset import Dataset, InMemory, count_rows
from leastwise.models.model import Model
from leastwise.models.options import FitOptions
from leastwise.models.outcome import Outcome
from leastwise.models.predictor import Linear
from leastwise.models.selection import choose_columns
from leastwise.models.source import InFiles, opened
from leastwise.models.splits import Split
from leastwise.models.study import Study
from leastwise.models.supervision import Supervision
from leastwise.models.tuning import tune
from leastwise.tables.source.sample import sample_table
from leastwise.tables.table import Table


def fit(table: Table | None, options: FitOptions, supervision: Supervision) -> Model:
    with opened(table, options, supervision) as (pieces, run):
        table = table or sample_table(pieces)
        schema, warnings = choose_columns(table, options)
        counting = 0.2 if pieces else 0.02
        dataset: Dataset
        if pieces:
            dataset = InFiles.count(pieces, schema, run, supervision.during(0, counting))
        else:
            rows, census = count_rows(table, schema)
            dataset = InMemory(census, rows)
        warnings = [*table.notices, *warnings, *notices.dropped_rows(dataset.census.dropped)]
        return fit_dataset(dataset, schema, options, warnings, supervision.during(counting, 1))


# What overflows or is undefined ends as a null statistic or a clear error, never as a warning.
@np.errstate(all="ignore")
def fit_dataset(
    dataset: Dataset,
    schema: Schema,
    options: FitOptions,
    warnings: list[Notice],
    supervision: Supervision,
) -> Model:
    split = Split.plan(options, dataset.census.n_rows, dataset.census.group_sizes)
    # Roughly the share of the time that has gone when each stage starts, so that progress is even.
    tuning, solving, scoring = 0.2, 0.68, 0.7
    if options.needs_rows:
        tuning, solving, scoring = 0.02, 0.75 if split.n_folds else 0.05, 0.92
    study = Study(dataset, schema, split, options, supervision.during(0, tuning))
    candidate = tune(study, options, supervision.during(tuning, solving))
    options, training = candidate.options, candidate.training
    progress = supervision.during(solving, scoring).progress
    solution = solve(training, options, progress)
    function, refined, raw = solution.function, None, None
    terms = RawTerms(training)
    if isinstance(function, Linear):
        if options.has_inference:
            function, refined = refine_least_squares(study, training, function, progress)
        raw = terms.of(function, refined)
    predictor = training.predictor(function)
    progress = supervision.during(scoring, 1).progress
    return Outcome(study, candidate, solution, predictor, terms, raw, progress).model(warnings)
