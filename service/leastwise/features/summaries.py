"""From rows to the summary of their terms and response."""

import numpy as np

from leastwise.arrays import Indices
from leastwise.features.blueprint import Blueprint
from leastwise.features.expanded import Expanded
from leastwise.features.rows import Rows
from leastwise.solvers.summary import Summary, summarise


def summarise_terms(
    blueprint: Blueprint,
    rows: Rows,
    factored: bool,
    selections: list[Indices],
    kept: Expanded | None = None,
) -> list[Summary]:
    """One for each selection of the rows. Plain categories are summed by code where they can be.

    `kept` has the design of these rows, for a fit that summarises them again and again.
    """
    layout, strata = blueprint.layout, blueprint.strata(rows.codes)
    coded = None if factored else layout.compact.indicators(rows.codes)
    if kept:
        design = kept.compact if coded else kept.design
    else:
        design = (blueprint.compact_design if coded else blueprint.design)(rows.numbers, rows.codes)
    columns = (design, rows.response, rows.weights, strata, layout.strata_sizes)
    order = np.argsort(np.r_[layout.compact.level_places, layout.compact.places, layout.width])
    summaries = (summarise(*columns, factored, chosen, coded) for chosen in selections)
    return [summary.select(order) if coded else summary for summary in summaries]
