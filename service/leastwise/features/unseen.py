"""The rule for what training never saw: a new level, or a gap in a column that had none.

Each term that rests on it takes its training mean, so the column has its average effect.
"""

import numpy as np

from leastwise.arrays import Codes, Floats
from leastwise.features.layout import Layout
from leastwise.tables.table import UNSEEN


def fill_unknown(design: Floats, term_means: Floats) -> None:
    """For rows: term blocks mark what is unknown as NaN, which spreads to its products."""
    np.copyto(design, term_means[: design.shape[1]], where=np.isnan(design))


def without_absent_levels(layout: Layout, codes: Codes, term_means: Floats) -> Codes:
    """A fold may lack levels that the layout has. To that fold's model they are new."""
    codes = codes.copy()
    for block in layout.level_blocks:
        own = codes[:, block.place]
        own[(own >= 0) & (term_means[block.start + np.maximum(own, 0)] == 0)] = UNSEEN
    return codes


def average_effect(layout: Layout, column: str, weights: Floats, term_means: Floats) -> Floats:
    """For a linear model: what the column's terms add at their means. `weights` is (…, terms)."""
    own = layout.terms_of[column]
    return np.asarray(np.einsum("...j,...j", weights[..., own], term_means[..., own]))


def with_absent_levels_averaged(layout: Layout, weights: Floats, term_means: Floats) -> Floats:
    """Weights (fits, terms) that follow the rule by themselves, to score a fold from a summary.

    `term_means` are those that all the fits share, or a row for each.
    """
    averaged = weights.copy()
    for block in layout.level_blocks:
        if (absent := term_means[..., block.span] == 0).any():
            effect = average_effect(layout, block.category.column.name, weights, term_means)
            np.copyto(averaged[:, block.span], effect[:, None], where=absent)
    return averaged
