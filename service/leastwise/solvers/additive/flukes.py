"""Drops the weak effects if, all together, they explain no more than chance would.

Of many effects, some look real by luck, and pairs were picked for looking so. But many weak
effects, or twins that each stand in for the other, may add up to much. So they are tested as one.
"""

from dataclasses import replace

import numpy as np

from leastwise.arrays import Mask
from leastwise.solvers.additive.design import Products
from leastwise.solvers.additive.pairs import luckiest_score
from leastwise.solvers.additive.posterior import Posterior
from leastwise.solvers.additive.prior import Prior

# All in units of log likelihood.
_WEAK = 1.5  # an effect is weak below this, plus the logarithm of how many like it were tried
_LUCK = 0.3  # what the curve of a column of noise gains, on average
_MARGIN = 0.5  # by which n weak effects must beat their luck, over √n


def without_flukes(
    posterior: Posterior, prior: Prior, products: Products, n_pairs_tried: int, is_forced: Mask
) -> Posterior:
    is_pair = np.array([len(effect.bases) == 2 for effect in prior.effects], np.bool_)
    n_tried = np.where(is_pair, n_pairs_tried, np.count_nonzero(~is_pair))
    is_weak = (prior.gains() < np.log(n_tried) + _WEAK) & ~is_forced
    if not (is_dropped := is_weak[prior.owners]).any():
        return posterior
    variances = np.where(is_dropped, 0, prior.term_variances[prior.chosen])
    without = Posterior.solve(products, variances, posterior.noise)
    by_luck = np.where(is_pair, luckiest_score(n_pairs_tried), _LUCK)[is_weak].sum()
    if posterior.likelihood - without.likelihood > by_luck + _MARGIN * np.sqrt(is_weak.sum()):
        return posterior
    return replace(without, coefficients=without.coefficients * np.append(True, ~is_dropped))
