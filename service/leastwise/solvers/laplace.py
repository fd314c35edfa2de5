"""Ridge regression on the kernel exp(−Σⱼ min(|aⱼ − bⱼ|, capⱼ)), with learned scales.

Its fits are rough and follow the axes, as a forest's do, which suits tables better than the RBF
kernel. A cap makes a coordinate say only whether two codes differ. The fit is a sum over landmarks,
which are some of the rows (Nyström's method).
"""

import math
import operator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from leastwise.arrays import Floats, Indices, Progress, compiled, no_progress, read_only
from leastwise.cores import in_parallel
from leastwise.solvers import singles
from leastwise.solvers.kernels import exp_of_negative
from leastwise.solvers.singles import Singles

MOST_LANDMARKS = 2500
_USUAL_LANDMARKS, _ROWS_A_LANDMARK = 2000, 25
_FAINT, _LANDMARKS_IF_FAINT = 6, 500  # under such a penalty, the fit is too smooth to need more
_BLOCK_ROWS, _ROWS_AT_ONCE = 8192, 1024
# Scales are learned by Adam, from a few neighbourhoods of rows at each step.
_STEPS, _RATE, _NEIGHBOURHOODS, _NEIGHBOURS, _POOL = 24, 0.3, 4, 96, 6000
_SERIES = tuple(np.float32(1 / math.factorial(power)) for power in range(6, -1, -1))


@dataclass(frozen=True)
class LaplaceFit:
    landmarks: Floats  # (m, d)
    caps: Floats  # (d,)
    coefficients: Floats  # (m,)
    constant: float

    def __call__(self, points: Floats) -> Floats:
        """For points (n, d), in float64. A row's value does not depend on the rows sent with it."""
        arrays = self._by_coordinate, read_only(self.caps), read_only(self.coefficients)
        return _sums(read_only(points), *arrays) + self.constant

    @cached_property
    def _by_coordinate(self) -> Floats:
        return read_only(self.landmarks.T)


def fit_laplace(
    points: Floats, caps: Floats, target: Floats, weights: Floats, progress: Progress = no_progress
) -> tuple[LaplaceFit, Floats]:
    """The fit, and the factors (d,) by which a point must be stretched before it is given to it.

    The weights should average 1.
    """
    rng, roots = np.random.default_rng(0), np.sqrt(weights)
    spread = float(np.sqrt(np.mean(weights * target**2))) or 1.0
    target, caps = target / spread, np.minimum(caps, 1e6)
    stretch, penalty = _learn_scales(points, caps, target, weights, rng)
    progress(0.2)
    placed, limits = (points * stretch).astype(np.float32), (caps * stretch).astype(np.float32)
    count = min(max(len(placed) // _ROWS_A_LANDMARK, _USUAL_LANDMARKS), MOST_LANDMARKS)
    count = _LANDMARKS_IF_FAINT if penalty > _FAINT else count
    if len(placed) <= 1.5 * count:  # then every row is cheaper than some
        kernel = _kernel(placed, np.ascontiguousarray(placed.T), limits)
        factor = singles.cholesky(kernel, penalty / np.maximum(weights, 1e-12))
        landmarks, coefficients, constant = placed, singles.solve(factor, target), 0.0
    else:
        # Landmarks go mostly where there is much to explain.
        chances = (np.abs(target * roots) + 0.3) ** 2 * roots
        chosen = np.argsort(rng.exponential(size=len(placed)) / chances)[:count]
        landmarks = placed[chosen]
        coefficients, constant = _solve(placed, landmarks, limits, target, roots, penalty, progress)
    arrays = landmarks.astype(np.float64), limits.astype(np.float64)
    return LaplaceFit(*arrays, spread * coefficients, spread * constant), stretch


def _solve(
    points: Singles,
    landmarks: Singles,
    caps: Singles,
    target: Floats,
    roots: Floats,
    penalty: float,
    progress: Progress,
) -> tuple[Floats, float]:
    """Minimise ‖roots × (target − K c)‖² + penalty × cᵀ K₀ c, where K₀ is among the landmarks."""
    size, across = len(landmarks), np.ascontiguousarray(points.T)
    among = _kernel(landmarks, np.ascontiguousarray(landmarks.T), caps)
    # Without their common part, the columns of K are far enough apart for float32.
    usual = _kernel(landmarks, across[:, :: 1 + len(points) // 500].copy(), caps).mean(axis=1)
    factors, weighted = roots.astype(np.float32), (roots * target).astype(np.float32)

    def products(rows: Indices) -> Singles:
        """The Gram matrix of K's columns and, last, the target."""
        gram = np.zeros((size + 1, size + 1), np.float32)
        for start in range(rows[0], rows[-1] + 1, _ROWS_AT_ONCE):
            own = slice(start, min(start + _ROWS_AT_ONCE, rows[-1] + 1))
            columns = np.empty((size + 1, own.stop - start), np.float32)
            _fill_kernel(landmarks, across[:, own].copy(), caps, columns)
            columns[:size] -= usual[:, None]
            columns[:size] *= factors[own]
            columns[size] = weighted[own]
            singles.add_gram(gram, columns)
        return gram

    def reported(done: int, gram: Singles) -> Singles:
        progress(0.2 + 0.7 * done / len(blocks))
        return gram

    blocks = np.array_split(np.arange(len(points)), 2 * -(-len(points) // (2 * _BLOCK_ROWS)))
    sums = reduce(operator.iadd, map(reported, range(len(blocks)), in_parallel(products, blocks)))
    gram = sums[:size, :size] + np.float32(penalty) * among
    factor = singles.cholesky(gram, singles.JITTER * gram.diagonal().astype(np.float64))
    coefficients = singles.solve(factor, sums[size, :size].astype(np.float64))
    return coefficients, -float(usual @ coefficients)


def _learn_scales(
    points: Floats, caps: Floats, target: Floats, weights: Floats, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Each coordinate's stretch and the ridge penalty, by a Gaussian process's likelihood.

    That of all the rows would cost n³. A row is predicted mostly from its neighbours, so the
    likelihoods of small neighbourhoods have nearly the same maximum. The parameters are logarithms:
    of the stretches, then of the variances of the signal and of the noise.
    """
    pool = rng.permutation(len(points))[:_POOL]
    pooled, weights = points[pool].astype(np.float32), np.maximum(weights[pool], 1e-12)
    tamed = np.clip(target[pool] * np.sqrt(weights), -4, 4)
    standard = (tamed / (tamed.std() or 1) / np.sqrt(weights)).astype(np.float32)
    size = min(_NEIGHBOURS, len(pool))
    count = min(_NEIGHBOURHOODS, -(-len(pool) // (2 * size)))
    start = np.append(np.zeros(len(caps)), np.log([0.3, 0.7]))
    firmness = np.append(np.full(len(caps), 1.5), [10, 0])  # of a normal prior around the start
    logs, mean, square = start.copy(), np.zeros(len(start)), np.zeros(len(start))
    across = np.ascontiguousarray(pooled.T)
    for step in range(1, _STEPS + 1):
        stretch, (signal, noise) = np.exp(logs[:-2]).astype(np.float32), np.exp(logs[-2:])
        limits, slope = caps.astype(np.float32) * stretch, np.zeros(len(start))
        centres = pooled[rng.integers(len(pool), size=count)] * stretch
        for nearness in _kernel(centres, across * stretch[:, None], limits):
            near = np.argpartition(-nearness, size - 1)[:size]
            nearby, noises = pooled[near] * stretch, noise / weights[near]
            slope += _likelihood_slope(nearby, limits, standard[near], signal, noises)
        slope = slope * len(pool) / (size * count) - firmness * (logs - start)
        mean, square = 0.7 * mean + 0.3 * slope, 0.9 * square + 0.1 * slope**2
        move = mean / (1 - 0.7**step) / np.sqrt(square / (1 - 0.9**step) + 1e-9)
        logs += _RATE * min(1, 2 * (1 - (step - 1) / _STEPS)) * move
        logs[-1] = max(logs[-1], -5)
    return np.exp(logs[:-2]), 0.7 * float(np.exp(logs[-1] - logs[-2]))


def _likelihood_slope(
    points: Singles, caps: Singles, target: Singles, signal: float, noises: Floats
) -> Floats:
    """½ tr((a aᵀ − C⁻¹) ∂C), where C is the covariance and a = C⁻¹ target."""
    across = np.ascontiguousarray(points.T)
    kernel = _kernel(points, across, caps) * np.float32(signal)
    root = np.tril(singles.invert(singles.cholesky(kernel, noises)))
    inverse = root.T @ root
    solved = inverse @ target
    excess = np.outer(solved, solved) - inverse
    of_noise = excess.diagonal() @ noises
    excess *= kernel
    return np.append(-_weighted_distances(across, caps, excess), [excess.sum(), of_noise]) / 2


def _kernel(points: Singles, across: Singles, caps: Singles) -> Singles:
    """(n, m), between points (n, d) and the columns of across (d, m)."""
    kernel = np.empty((len(points), across.shape[1]), np.float32)
    _fill_kernel(points, across, caps, kernel)
    return kernel


@compiled(fastmath=True)
def _fill_kernel(points: Singles, across: Singles, caps: Singles, kernel: Singles) -> None:
    for row in range(len(points)):
        out = kernel[row]
        out[:] = 0
        for j in range(len(caps)):
            x, cap, others = points[row, j], caps[j], across[j]
            for k in range(len(out)):
                out[k] += min(abs(others[k] - x), cap)
        for k in range(len(out)):  # the exponential as 2ⁿ eʳ, which vectorises
            x = max(-out[k], np.float32(-20))  # products of anything smaller would be subnormal
            n = np.rint(x * np.float32(1 / math.log(2)))
            r, series = x - n * np.float32(math.log(2)), np.float32(0)
            for term in _SERIES:
                series = series * r + term
            out[k] = series * np.int32(np.int32(np.int32(n) + 127) << 23).view(np.float32)


@compiled(fastmath=True)
def _weighted_distances(across: Singles, caps: Singles, factors: Singles) -> Floats:
    sums = np.zeros(len(caps))
    for j in range(len(caps)):
        values, cap = across[j], caps[j]
        for row in range(len(values)):
            x, own, total = values[row], factors[row], np.float32(0)
            for k in range(len(values)):
                total += own[k] * min(abs(values[k] - x), cap)
            sums[j] += total
    return sums


@compiled(fastmath={"reassoc", "contract", "nnan", "nsz"})
def _sums(points: Floats, across: Floats, caps: Floats, coefficients: Floats) -> Floats:
    sums, distances = np.empty(len(points)), np.empty(len(coefficients))
    for row in range(len(points)):
        distances[:] = 0
        for j in range(len(caps)):
            x, cap, others = points[row, j], caps[j], across[j]
            for k in range(len(distances)):
                distances[k] += min(abs(others[k] - x), cap)
        total = 0.0
        for k in range(len(distances)):
            total += coefficients[k] * exp_of_negative(-distances[k])
        sums[row] = total
    return sums
