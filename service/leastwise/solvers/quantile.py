"""Quantile regression, as a linear SVR with no tube and a penalty too weak to matter.

The pinball loss of a residual r is ½|r| + (τ − ½) r. The first part is SVR's loss with ε = 0.
Summed over the rows, the second is a constant plus (½ − τ) W f(x̄), where W is the total weight and
x̄ the mean row. One further row supplies that: it lies at x̄, has the weight |2τ − 1| W, and a
target so far to one side that its residual never changes sign.

The problem is a linear programme, so a small enough penalty does not move its optimum at all. It
only picks the smallest coefficients where several are equally good (Mangasarian and Meyer, 1979).
"""

from dataclasses import replace

import numpy as np

from leastwise.arrays import Floats, Progress
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.linear_svr import solve_linear_svr
from leastwise.solvers.wild_targets import solve_clipped

_LOSS_OVER_PENALTY = 1e12


def solve_quantile(
    X: Floats, y: Floats, weights: Floats, quantile: float, progress: Progress
) -> LinearFits:
    """Fit X (n, p), in standard units and of full rank, to y (n,), with an intercept."""
    shares = weights / weights.sum()
    rows, all_shares = X, shares
    if quantile != 0.5:
        rows, all_shares = np.vstack([X, shares @ X]), np.append(shares, abs(2 * quantile - 1))

    def solve(targets: Floats) -> tuple[LinearFits, Floats, float]:
        reach = float(np.ptp(targets))
        # At the optimum, f(x̄) lies within the targets' range.
        beyond = targets.max() + reach if quantile > 0.5 else targets.min() - reach
        line = solve_linear_svr(
            rows,
            np.append(targets, beyond)[: len(rows)],
            all_shares,
            C=_LOSS_OVER_PENALTY * reach,
            epsilon=0,
            tol=1e-4,
            max_iter=None,
            progress=progress,
        )
        fits = LinearFits.single(line.coefficients, line.intercept)
        fits = replace(fits, converged=line.converged, iterations=line.iterations)
        return fits, X @ line.coefficients + line.intercept, 0.0

    return solve_clipped(y, solve)
