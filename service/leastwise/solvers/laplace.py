"""Ridge regression on the kernel exp(−Σⱼ min(|aⱼ − bⱼ|, capⱼ)), with learned scales.

Its fits are rough and follow the axes, as a forest's do, which suits tables better than the RBF
kernel. The fit is a sum over landmarks. Under this kernel one row explains little of another, so
landmarks are simply drawn by the size of the target, and their kernels need no whitening.
"""

import numpy as np

from leastwise.arrays import Floats, Progress, compiled, no_progress
from leastwise.solvers import singles
from leastwise.solvers.kernels import Expansion, Laplace, kernel_matrix
from leastwise.solvers.landmarks import draw, solve_ridge
from leastwise.solvers.singles import Singles

MOST_LANDMARKS = 2500
_USUAL_LANDMARKS, _ROWS_A_LANDMARK = 2000, 25
_FAINT, _LANDMARKS_IF_FAINT = 6, 500  # under such a penalty, the fit is too smooth to need more
# Scales are learned by Adam, from a few neighbourhoods of rows at each step.
_STEPS, _RATE, _NEIGHBOURHOODS, _NEIGHBOURS, _POOL = 24, 0.3, 4, 96, 6000


def fit_laplace(
    points: Floats, caps: Floats, target: Floats, weights: Floats, progress: Progress = no_progress
) -> tuple[Expansion[Laplace], Floats]:
    """The fit, and the factors (d,) by which a point must be stretched before it is given to it.

    The weights should average 1.
    """
    rng = np.random.default_rng(0)
    spread = float(np.sqrt(np.mean(weights * target**2))) or 1.0
    target, caps = target / spread, np.minimum(caps, 1e6)
    stretch, penalty = _learn_scales(points, caps, target, weights, rng)
    progress(0.2)
    placed, kernel = points * stretch, Laplace(caps * stretch)
    count = min(max(len(placed) // _ROWS_A_LANDMARK, _USUAL_LANDMARKS), MOST_LANDMARKS)
    count = _LANDMARKS_IF_FAINT if penalty > _FAINT else count
    if len(placed) <= 1.5 * count:  # then every row is cheaper than some
        among = kernel_matrix(kernel, placed, placed)
        factor = singles.cholesky(among, penalty / np.maximum(weights, 1e-12))
        return Expansion(kernel, placed, spread * singles.solve(factor, target)), stretch
    roots = np.sqrt(weights)
    # Landmarks go mostly where there is much to explain.
    landmarks = placed[draw((np.abs(target * roots) + 0.3) ** 2 * roots, count, rng)]
    coefficients, _ = solve_ridge(
        lambda rows: kernel_matrix(kernel, landmarks, placed[rows]).T,
        target,
        weights,
        penalty * kernel_matrix(kernel, landmarks, landmarks),
        lambda share: progress(0.2 + 0.7 * share),
        in_float32=True,
    )
    coefficients *= spread
    return Expansion(kernel, landmarks, coefficients[1:], coefficients[0]), stretch


def _learn_scales(
    points: Floats, caps: Floats, target: Floats, weights: Floats, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Each coordinate's stretch and the ridge penalty, by a Gaussian process's likelihood.

    That of all the rows would cost n³. A row is predicted mostly from its neighbours, so the
    likelihoods of small neighbourhoods have nearly the same maximum. The parameters are logarithms:
    of the stretches, then of the variances of the signal and of the noise.
    """
    pool = rng.permutation(len(points))[:_POOL]
    pooled, weights = points[pool], np.maximum(weights[pool], 1e-12)
    tamed = np.clip(target[pool] * np.sqrt(weights), -4, 4)
    standard = (tamed / (tamed.std() or 1) / np.sqrt(weights)).astype(np.float32)
    size = min(_NEIGHBOURS, len(pool))
    count = min(_NEIGHBOURHOODS, -(-len(pool) // (2 * size)))
    start = np.append(np.zeros(len(caps)), np.log([0.3, 0.7]))
    firmness = np.append(np.full(len(caps), 1.5), [10, 0])  # of a normal prior around the start
    logs, mean, square = start.copy(), np.zeros(len(start)), np.zeros(len(start))
    for step in range(1, _STEPS + 1):
        stretch, (signal, noise) = np.exp(logs[:-2]), np.exp(logs[-2:])
        kernel, placed, slope = Laplace(caps * stretch), pooled * stretch, np.zeros(len(start))
        for nearness in kernel_matrix(kernel, placed[rng.integers(len(pool), size=count)], placed):
            near = np.argpartition(-nearness, size - 1)[:size]
            noises = noise / weights[near]
            slope += _likelihood_slope(kernel, placed[near], standard[near], signal, noises)
        slope = slope * len(pool) / (size * count) - firmness * (logs - start)
        mean, square = 0.7 * mean + 0.3 * slope, 0.9 * square + 0.1 * slope**2
        move = mean / (1 - 0.7**step) / np.sqrt(square / (1 - 0.9**step) + 1e-9)
        logs += _RATE * min(1, 2 * (1 - (step - 1) / _STEPS)) * move
        logs[-1] = max(logs[-1], -5)
    return np.exp(logs[:-2]), 0.7 * float(np.exp(logs[-1] - logs[-2]))


def _likelihood_slope(
    kernel: Laplace, points: Floats, target: Singles, signal: float, noises: Floats
) -> Floats:
    """½ tr((a aᵀ − C⁻¹) ∂C), where C is the covariance and a = C⁻¹ target."""
    covariance = kernel_matrix(kernel, points, points) * signal
    root = np.tril(singles.invert(singles.cholesky(covariance, noises)))
    inverse = root.T @ root
    solved = inverse @ target
    excess = np.outer(solved, solved) - inverse
    of_noise = excess.diagonal() @ noises
    shares = excess * covariance
    of_stretches = -_weighted_distances(np.ascontiguousarray(points.T), kernel.caps, shares)
    return np.append(of_stretches, [shares.sum(), of_noise]) / 2


@compiled(fastmath=True)
def _weighted_distances(across: Floats, caps: Floats, factors: Floats) -> Floats:
    sums = np.zeros(len(caps))
    for j in range(len(caps)):
        values, cap = across[j], caps[j]
        for row in range(len(values)):
            x, own, total = values[row], factors[row], 0.0
            for k in range(len(values)):
                total += own[k] * min(abs(values[k] - x), cap)
            sums[j] += total
    return sums
