"""Ridge regression with a prior variance for each term, from the sums of their products."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from leastwise.arrays import Floats
from leastwise.solvers import singles
from leastwise.solvers.additive.design import Design, Products
from leastwise.solvers.additive.sample import Sample
from leastwise.solvers.singles import Singles

_SKETCH = 128  # random directions that stand for all the terms, in the leverages of many rows


class Evidence(NamedTuple):
    """What the rows say of each term, given the others but not its own prior.

    Its coefficient is measured as pull / precision, with a variance of 1 / precision. These are the
    s and q of Tipping and Faul (2003).
    """

    precision: Floats
    pull: Floats


@dataclass(frozen=True)
class Posterior:
    coefficients: Floats  # (responses, terms)
    root: Singles  # the inverse of the Cholesky factor
    noise: float  # the variance of the first response's errors
    freedom: float  # the effective number of terms
    likelihood: float  # the log marginal likelihood of the first response, up to a constant
    evidence: Evidence  # from the first response

    @classmethod
    def solve(cls, products: Products, variances: Floats, noise: float) -> Self:
        """`variances` is for all the terms but the constant, and `noise` is the last estimate."""
        gram, moments, diagonal = products.gram, products.moments, products.gram.diagonal()
        penalties = np.append(0, noise / np.maximum(variances, 1e-12 * noise))
        penalties[1:] += singles.JITTER * diagonal[1:]
        root = singles.invert(singles.cholesky(gram, penalties))

        def solved(right: Floats) -> Floats:
            return np.array([root.T @ (root @ row) for row in right.astype(np.float32)], np.float64)

        def explained(rows: Floats) -> Floats:
            return np.array([gram @ row + row @ gram - diagonal * row for row in rows])

        # One step of refinement in float64 wins back what the factor's rounding lost.
        coefficients = solved(moments)
        coefficients += solved(moments - explained(coefficients) - penalties * coefficients)
        first, uncertainty = coefficients[0], np.einsum("ij,ij->j", root, root).astype(np.float64)
        determined = np.clip(1 - penalties * uncertainty, 1e-6, 1)
        penalised = products.squares[0] - first @ moments[0]
        squares = penalised - penalties @ first**2
        freedom = float(determined.sum())
        noise = max(squares / max(products.count - freedom, 1), 1e-7)
        scale = 1 / (uncertainty[1:] * noise)
        evidence = Evidence(determined[1:] * scale, first[1:] * scale)
        complexity = -np.log(root.diagonal()[1:] * np.sqrt(penalties[1:])).sum()
        likelihood = (
            -products.count / 2 * np.log(max(penalised, 1e-7 * products.count)) - complexity
        )
        return cls(coefficients, root, noise, freedom, float(likelihood), evidence)

    def leverages(self, design: Design, sample: Sample) -> Floats:
        """How far each row's fitted value follows its own response, from 0 to under 1."""
        root, highest = self.root, 0.98
        if len(root) > 2 * _SKETCH and len(sample) > 3 * len(root):
            signs = np.random.default_rng(0).choice([-1, 1], (_SKETCH, len(root)))
            root, highest = (signs / np.sqrt(_SKETCH)).astype(np.float32) @ root, 0.8
        leverages = np.empty(len(sample))
        for rows, terms in design.blocks(sample):
            whitened = root @ terms
            leverages[rows] = np.einsum("ij,ij->j", whitened, whitened)
        return np.minimum(leverages, highest)
