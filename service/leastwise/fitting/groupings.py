"""Which column a model's rows are clustered by, whether the model uses that column or not."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from leastwise.arrays import Codes, Floats
from leastwise.data.dataset import codes_of
from leastwise.errors import Invalid
from leastwise.features.layout import Layout
from leastwise.features.rows import Rows
from leastwise.fitting.plan import Plan
from leastwise.stats.dependence import FEWEST_CLUSTERS, Grouping
from leastwise.stats.patterns import Pattern
from leastwise.stats.sample import Scored
from leastwise.stats.weighting import Cells

_MOST_COLUMNS, _MOST_ORDERS = 5, 3
_CELLS, _CELLS_IF_SUSPECT = 20_000, 2_000_000  # of unused columns, that are read


def cluster_of(
    plan: Plan,
    layout: Layout,
    drawn: Scored,
    strongest: list[str],
    in_series: bool,
    curve: Pattern | None,
) -> str | None:
    """`in_series` says that each residual follows the one before. A column explains that if its
    values come in runs. Otherwise, residuals must follow each other within its values."""
    rows = drawn.rows
    candidates = [
        *_of_categories(layout, rows, strongest),
        *_of_unused_columns(plan, rows, _CELLS_IF_SUSPECT if in_series else _CELLS),
    ]
    if in_series:
        bent = curve.columns if curve else ()  # a missed curve along it looks just the same
        candidates += [own for own in _of_identifiers(layout, rows) if own.name not in bent]
        in_runs = [own for own in candidates if own.has_clusters and own.comes_in_runs]
        in_runs = [own for own in in_runs if own.breaks_the_series(drawn.residuals, rows.position)]
        coarsest = min(in_runs, key=lambda own: len(np.unique(own.codes)), default=None)
        return coarsest.name if coarsest else None
    # Where rows are in no order, a column such as the year may give one.
    cells = Cells(layout, rows.numbers, rows.codes, drawn.fitted)
    orders = [
        rows.position.astype(np.float64),
        *map(cells.of, [] if curve else strongest[:_MOST_ORDERS]),
    ]
    share = len(rows) / (plan.split.n_rows - plan.split.n_test)
    found = {
        own.name: own.correlation(drawn.surprise, orders, share)
        for own in candidates
        if own.has_clusters
    }
    return max(found, key=found.__getitem__) if any(found.values()) else None


def _of_categories(layout: Layout, rows: Rows, strongest: list[str]) -> Iterator[Grouping]:
    places = [layout.category_places[name] for name in strongest if name in layout.category_places]
    large = [place for place in places if layout.categories[place].size >= FEWEST_CLUSTERS]
    for place in large[:_MOST_COLUMNS]:
        category = layout.categories[place]
        if not category.has_gaps:
            yield Grouping(category.column.name, rows.codes[:, place], is_fitted=True)


def _of_identifiers(layout: Layout, rows: Rows) -> Iterator[Grouping]:
    """Whole numbers that were taken for quantities."""
    is_whole = (rows.numbers == np.round(rows.numbers)).all(axis=0)
    for place in np.flatnonzero(is_whole)[:_MOST_COLUMNS]:
        yield Grouping(layout.numbers[place].name, _renumbered(rows.numbers[:, place]), False)


def _of_unused_columns(plan: Plan, rows: Rows, most_cells: int) -> Iterator[Grouping]:
    """Only an uploaded table is still at hand, and only so many of its cells are worth reading."""
    table, schema = plan.table, plan.schema
    if table is None:
        return
    used = {column.name for column in (*schema.features, schema.target, schema.weights) if column}
    unused = [name for name in table.names if name not in used]
    for name in unused[: min(most_cells // table.n_rows, 4 * _MOST_COLUMNS)]:
        with suppress(Invalid):
            column = table.category(name)
            if 2 * len(levels := table.levels(column)) <= table.n_rows:
                codes = table.codes(column, codes_of(sorted(levels)))
                if codes.min() >= 0:
                    yield Grouping(name, codes[rows.index], is_fitted=False)


def _renumbered(values: Floats) -> Codes:
    return np.unique(values, return_inverse=True)[1].astype(np.int32)
