"""Searches a sample of residuals for a pattern, and names the column that it follows."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special

from leastwise.arrays import Codes, Floats

_FALSE_ALARMS = 0.003  # for each search, whatever the number of columns
_MATTERS = 0.02  # the share of variance that a pattern must explain
_PAIRED_COLUMNS = 8


_Trial = tuple[tuple[str, ...], Codes, Floats | None]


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
        self._unclipped = _unit(values)
        # Clipped, so that a few far points can't carry a polynomial.
        self.scores = np.clip(self._unclipped * np.sqrt(len(fitted)), -4, 4)

    def curve(self, residuals: Floats, degree: int) -> Pattern | None:
        """A bend along one column, beyond the straight line; or else an interaction of two."""
        shapes = _orthonormal_powers(self.scores, max(degree + 2, 3))[max(degree - 1, 1) :]
        bend = _strongest(shapes, residuals, self.labels)
        if bend and bend.columns:
            return bend
        numeric = list(zip(self.labels[:-1], self.scores, strict=False))[:_PAIRED_COLUMNS]
        coded = list(self.codes.items())[: _PAIRED_COLUMNS // 2]
        trials: list[_Trial] = [((*x, name), codes, z) for x, z in numeric for name, codes in coded]
        for (first, left), (second, right) in combinations(coded, 2):
            cells = np.unique(left * (int(right.max()) + 1.0) + right, return_inverse=True)[1]
            trials.append(((first, second), cells.astype(np.int32), None))
        found = [_by_level(*trial, residuals, len(trials)) for trial in trials]
        if degree == 1 and (pairs := list(combinations(numeric, 2))):
            products = _unit(_centred(np.array([a * b for (_, a), (_, b) in pairs])))
            found.append(_strongest(products[None], residuals, [a + b for (a, _), (b, _) in pairs]))
        return _largest(found) or bend

    def spread(self, residuals: Floats, degree: int) -> Pattern | None:
        """A change in the residuals' size between levels, or along a polynomial of one column."""
        sizes = np.abs(residuals)
        sizes = _centred(np.minimum(sizes, 8 * sizes.mean()))
        shapes = _orthonormal_powers(self.scores, degree)
        coded = self.codes.items()
        found = [_by_level((name,), codes, None, sizes, len(coded)) for name, codes in coded]
        return _largest([*found, _strongest(shapes, sizes, self.labels, robust=False)])

    def without_main_effects(self, residuals: Floats) -> Floats:
        """A penalty leaves part of each effect in the residuals, which is no fault of the data."""
        columns = [np.ones(len(residuals)), *self._unclipped]
        for codes in list(self.codes.values())[:_PAIRED_COLUMNS]:
            columns += [codes == code for code in np.argsort(-np.bincount(codes))[:_PAIRED_COLUMNS]]
        effects = np.array(columns[: len(residuals) // 3])
        return np.asarray(residuals - np.linalg.lstsq(effects.T, residuals)[0] @ effects)


def _largest(found: list[Pattern | None]) -> Pattern | None:
    return max(filter(None, found), key=lambda pattern: pattern.share, default=None)


def _by_level(
    label: tuple[str, ...], codes: Codes, along: Floats | None, values: Floats, n_trials: int
) -> Pattern | None:
    """Whether each common level has a mean of `values` of its own, or a slope `along` a column."""
    counts = np.bincount(codes)
    shape = np.ones(len(codes))
    if along is not None:
        shape = along - (np.bincount(codes, along) / np.maximum(counts, 1))[codes]
    scores, lengths = shape * values, np.bincount(codes, shape * shape)
    common = (counts >= 10) & (lengths > 1e-8)
    squares, df = np.bincount(codes, scores)[common] ** 2, int(common.sum())
    statistic = (squares / np.maximum(np.bincount(codes, scores * scores)[common], 1e-300)).sum()
    share = (squares / lengths[common]).sum() / (values @ values) - df / len(values)
    is_sure = df and special.chdtrc(df, statistic) < _FALSE_ALARMS / n_trials
    return Pattern(label, share) if is_sure and share > _MATTERS else None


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
