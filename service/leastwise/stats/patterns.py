"""Searches a sample of residuals for a pattern, and names the column that it follows."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special

from leastwise.arrays import Codes, Floats

_FALSE_ALARMS = 0.003  # for each search, whatever the number of columns
_MATTERS = 0.02  # the share of variance that a pattern must explain
_PAIRED_COLUMNS = 8


@dataclass(frozen=True)
class Pattern:
    columns: tuple[str, ...]  # none: it follows the fitted values
    share: float


class PatternSearch:
    """Holds each numeric column, and the fitted values, as rows of z-scores."""

    def __init__(self, numbers: dict[str, Floats], fitted: Floats, codes: dict[str, Codes]) -> None:
        self.labels = [*((name,) for name in numbers), ()]
        self.codes = codes
        values = np.array([*numbers.values(), fitted])
        gaps = np.isnan(values)
        values[gaps] = 0
        values -= values.sum(axis=1, keepdims=True) / np.maximum((~gaps).sum(1, keepdims=True), 1)
        values[gaps] = 0
        values /= np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-300)
        # Clipped, so that a few far points can't carry a polynomial.
        self.scores = np.clip(_unit(values) * np.sqrt(len(fitted)), -4, 4)

    def curve(self, residuals: Floats, degree: int) -> Pattern | None:
        """A bend along one column, beyond the straight line; or else a product of two."""
        shapes = _orthonormal_powers(self.scores, max(degree + 2, 3))[1:]
        shapes = shapes[max(degree - 2, 0) :]
        bend = _strongest(shapes, residuals, self.labels)
        pairs = list(combinations(range(min(len(self.labels) - 1, _PAIRED_COLUMNS)), 2))
        if not pairs or (bend and bend.columns):
            return bend
        left, right = np.array(pairs).T
        products = _unit(_centred(self.scores[left] * self.scores[right]))
        labels = [self.labels[a] + self.labels[b] for a, b in pairs]
        return _strongest(products[None], residuals, labels) or bend

    def spread(self, residuals: Floats) -> Pattern | None:
        """A change in the residuals' size along one column, or between a category's levels."""
        sizes = np.abs(residuals)
        sizes = _centred(np.minimum(sizes, 8 * sizes.mean()))
        found = [_strongest(_orthonormal_powers(self.scores, 2), sizes, self.labels, robust=False)]
        for name, codes in self.codes.items():
            counts = np.bincount(codes)
            common = counts >= 10
            explained = (np.bincount(codes, sizes)[common] ** 2 / counts[common]).sum()
            statistic, df = explained / np.mean(sizes**2), int(common.sum()) - 1
            share = (statistic - df) / len(sizes)
            surprising = special.chdtrc(df, statistic) < _FALSE_ALARMS / len(self.codes)
            if df > 0 and surprising and share > _MATTERS:
                found.append(Pattern((name,), share))
        return max(filter(None, found), key=lambda pattern: pattern.share, default=None)


def _centred(values: Floats) -> Floats:
    return np.asarray(values - values.mean(axis=-1, keepdims=True))


def _unit(rows: Floats) -> Floats:
    """Each row at length 1, or 0 if next to nothing is left of it."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return np.asarray(rows / np.where(lengths > 1e-8, lengths, np.inf)[:, None])


def _orthonormal_powers(scores: Floats, degree: int) -> Floats:
    """(degree, columns, rows): each column's orthogonal polynomials, from the linear one up."""
    shapes = np.empty((degree, *scores.shape))
    for power in range(degree):
        shape = _centred(scores * shapes[power - 1] if power else scores)
        for earlier in shapes[max(power - 2, 0) : power]:
            shape -= earlier * np.einsum("ij,ij->i", earlier, shape)[:, None]
        shapes[power] = _unit(shape)
    return shapes


def _strongest(
    shapes: Floats, values: Floats, labels: list[tuple[str, ...]], robust: bool = True
) -> Pattern | None:
    """The column whose shapes explain most of `values`, if that is both sure and large.

    It is a score test. Wooldridge's `robust` form is not fooled by outliers or unequal variance.
    """
    scores = shapes.transpose(1, 0, 2) * values
    sums, total, df = scores.sum(axis=2), float(values @ values), len(shapes)
    if robust:
        variances = scores @ scores.transpose(0, 2, 1) + np.eye(df) * (total * 1e-14 + 1e-300)
        statistics = (sums * np.linalg.solve(variances, sums[..., None])[..., 0]).sum(axis=1)
    else:
        statistics = (sums**2).sum(axis=1) / total * len(values)
    shares = (sums**2).sum(axis=1) / total - df / len(values)
    found = (special.chdtrc(df, statistics) < _FALSE_ALARMS / len(labels)) & (shares > _MATTERS)
    if not found.any():
        return None
    # A column is more use to name than the fitted values, even if it explains a little less.
    best = int((found * shares * [1.5 if label else 1 for label in labels]).argmax())
    return Pattern(labels[best], float(shares[best]))
