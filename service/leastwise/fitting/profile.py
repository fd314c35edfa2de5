"""Sums up each feature's training values, for drift to be measured against later."""

import numpy as np

from leastwise.features.layout import Layout
from leastwise.fitting.plan import Plan
from leastwise.model.profile import Profile, histograms_of
from leastwise.stats.sample import Scored

_SAMPLE_ROWS = 2000  # the smallest change that counts as drift is then nine standard errors


def make_profile(plan: Plan, layout: Layout, sample: Scored) -> Profile:
    rows, stats = sample.drawn(_SAMPLE_ROWS).training().rows, plan.stats
    names = [column.name for column in plan.schema.categories]
    level_counts = dict(zip(names, stats.level_counts, strict=False))
    gaps = {name: int(stats.gaps[place]) for name, place in layout.number_places.items()}
    numbers, levels = {}, {}
    for column, values in zip(layout.numbers, rows.numbers.T, strict=True):
        if column.type == "number":
            numbers[column.name] = np.exp(values) if column.name in layout.logged else values
    for category, codes in zip(layout.categories, rows.codes.T, strict=True):
        levels[category.column.name] = np.bincount(codes, minlength=category.size).tolist()
    return Profile(
        n_rows=stats.count,
        n_incomplete=plan.dataset.counts.dropped["gap"],
        gaps=gaps | {name: int(counts[-1]) for name, counts in level_counts.items()},
        scarce={name: int(c[:-1][c[:-1] <= 2].sum()) for name, c in level_counts.items()},
        histograms=histograms_of(numbers),
        levels=levels,
    )
