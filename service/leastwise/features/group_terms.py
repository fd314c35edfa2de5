"""Which of a layout's terms each of many groups has."""

import numpy as np

from leastwise.arrays import Floats, Mask
from leastwise.features.basis import reference_terms
from leastwise.features.layout import Layout


def listed_terms(
    layout: Layout, term_means: Floats | Mask, penalised: bool, intercept: bool
) -> Mask:
    """(groups, terms): all but the levels that a group lacks and, without a penalty, its first."""
    present = np.ones(term_means.shape, np.bool_)
    for block in layout.level_blocks:
        present[:, block.span] = term_means[:, block.span] > 0
    for term, left, right in layout.products:
        present[:, term] = present[:, left] & present[:, right]
    if layout.exposure is not None:
        present[:, layout.terms_of[layout.exposure]] = False
    if penalised:
        return present
    # Which terms are references depends only on each category's first level, so few cases differ.
    dense = [block for block in layout.level_blocks if block.start < layout.width]
    cases = np.zeros(len(present), np.int64)
    for block in dense:
        firsts = present[:, block.span].argmax(axis=1)
        cases = np.unique(cases * block.size + firsts, return_inverse=True)[1]
    examples = present[np.unique(cases, return_index=True)[1]].astype(float)
    references = np.array([reference_terms(layout, own, intercept) for own in examples], np.bool_)
    present[:, : layout.width] &= ~references.reshape(len(examples), layout.width)[cases]
    present[:, [block.start for block in layout.absorbed]] = False
    return present
