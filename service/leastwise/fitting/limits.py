"""What a fit will take, worked out before any of it is allocated."""

import math

from leastwise.algorithms.algorithm import Algorithm
from leastwise.cores import core_count
from leastwise.data.splits import Split
from leastwise.errors import Invalid, TooLarge, counted, quote
from leastwise.features.layout import Layout


def check_terms(layout: Layout, algorithm: Algorithm, max_terms: int) -> None:
    terms = counted(layout.width, "term")
    if layout.width > max_terms:
        largest = max(layout.dense_categories, key=lambda category: category.size, default=None)
        advice = "Lower `degree`, or use fewer `features` or `interactions`"
        if largest and largest.size > layout.width / 3:
            advice = f"{quote(largest.column.name)} has {largest.size:,} levels; set `max_levels`"
        raise TooLarge(
            f"The model would have {terms}, past LEASTWISE_MAX_TERMS ({max_terms:,}). {advice}."
        )
    if algorithm.pca is not None and algorithm.pca > layout.width:
        raise Invalid(f"pca={algorithm.pca:g} is more than the {terms} there are.")


def peak_bytes(layout: Layout, algorithm: Algorithm, split: Split, in_memory: bool) -> int:
    """Apart from the table as it was read."""
    count, width, threads = split.n_rows, layout.width, core_count()
    summary = (min(count, width) + sum(layout.strata_sizes)) * (width + 1)
    cells = summary * (4 * split.n_folds + 4 * threads + 4)
    whole, compact = min(layout.block_rows, count), min(layout.summary_rows(split.n_parts), count)
    cells += 5 * threads * max(whole * width, compact * (len(layout.compact.places) + 4))
    if layout.n_absorbed > 1:  # the combinations of their levels, by part and for the diagnostics
        combinations = min(count, 4 * math.prod(layout.strata_sizes) * split.n_parts + 25_000_000)
        cells += combinations * (layout.n_absorbed + 2)
    if in_memory or algorithm.needs_rows:
        cells += 2 * count * (len(layout.order) + 4)
    cells += (threads if split.n_folds else 1) * algorithm.working_cells(layout, count)
    return 8 * cells
