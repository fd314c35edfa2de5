"""The coordinates that a solver works in: terms chosen, scaled, rotated and centred.

A design (rows, width) has a column for every term. A solver wants only those that vary, at the
scale that its penalty is meant for, and with `pca` their principal components. All of that is one
affine map, so it can be applied to a summary as well as to rows, and undone on the slopes.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import NonNegativeInt, model_validator

from leastwise.arrays import Floats, Indices, Mask
from leastwise.errors import Invalid
from leastwise.features.blueprint import Blueprint
from leastwise.features.layout import Layout
from leastwise.features.terms.spline import Recurring
from leastwise.fields import Matrix, Stored, Vector, require
from leastwise.solvers.summary import Summary

CONSTANT = 1e-12  # a spread this small against the mean is rounding error


class Basis(Stored):
    """Coordinates are (design[:, columns] / scales) · rotation − shift."""

    columns: list[NonNegativeInt]
    scales: Vector
    rotation: Matrix | None  # (columns, components)
    shift: Vector

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        shape = (len(self.columns), len(self.shift))
        require(len(self.scales) == len(self.columns) and self.scales.all(), "bad scales")
        actual = (len(self.columns),) * 2 if self.rotation is None else self.rotation.shape
        require(actual == shape, "shapes differ")
        return self

    @cached_property
    def places(self) -> Indices:
        return np.array(self.columns, np.int64)

    def apply(self, design: Floats) -> Floats:
        coordinates = design.take(self.places, axis=1)
        coordinates /= self.scales
        if self.rotation is not None:
            coordinates = coordinates @ self.rotation
        coordinates -= self.shift
        return coordinates

    def summarise(self, summary: Summary) -> Summary:
        """The design's summary, in these coordinates."""
        summary = summary.select(np.append(self.places, summary.width), np.append(self.scales, 1))
        if self.rotation is not None:
            summary = summary.rotate(self.rotation)
        return replace(summary, means=summary.means - np.append(self.shift, 0))

    def on_design(self, slopes: Floats, width: int) -> Floats:
        """Slopes (fits, coordinates) as slopes on the design's columns."""
        spread = np.zeros((len(slopes), width))
        unrotated = slopes if self.rotation is None else slopes @ self.rotation.T
        spread[:, self.places] = unrotated / self.scales
        return spread


@dataclass(frozen=True)
class Scaling:
    """What a fit asks of its coordinates."""

    penalised: bool  # so scales matter, and every level is kept
    intercept: bool
    standardize: bool
    centred: bool
    pca: float | None = None
    levels_centred: bool = True  # only a polynomial kernel can tell


def reference_terms(layout: Layout, term_means: Floats, intercept: bool) -> Mask:
    """The design columns that involve the first level of a category, among the levels present."""
    is_reference = np.zeros(layout.width, np.bool_)
    firsts = [b.reference(term_means) for b in layout.level_blocks if b.start < layout.width]
    firsts += [block.start for block in layout.blocks if isinstance(block, Recurring)]
    is_reference[firsts] = True
    for term, left, right in layout.products if firsts else ():
        is_reference[term] = is_reference[left] or is_reference[right]
    if firsts and not intercept:  # the first category's levels stand in for the intercept
        is_reference[firsts[0]] = False
    return is_reference


def learn_basis(blueprint: Blueprint, summary: Summary, scaling: Scaling) -> Basis:
    """`summary` is of the design, over the training rows."""
    layout = blueprint.layout
    means, sds = summary.mean[:-1], np.sqrt(summary.squares[:-1] / summary.weight)
    varies = sds > CONSTANT * np.abs(means)
    usable = varies if scaling.intercept else varies | (means != 0)
    if not scaling.penalised:
        usable = usable & ~reference_terms(layout, means, scaling.intercept)
    if not scaling.penalised and scaling.pca is None:
        scales = sds if scaling.intercept else np.hypot(sds, means)
    elif scaling.standardize:
        scales = np.where(layout.is_numeric & varies, sds, blueprint.raw_scales())
    else:
        scales = blueprint.raw_scales()
        if (np.abs(np.log10(np.hypot(sds, means)[usable] / scales[usable])) > 100).any():
            raise Invalid("The terms are too large or small for standardize=false. Leave it out.")
    columns = np.flatnonzero(usable)
    if not scaling.penalised and scaling.pca is None:
        columns = columns[np.argsort(precedence(layout)[columns], kind="stable")]
    shift = means[columns] / scales[columns] * scaling.centred
    if not scaling.levels_centred and scaling.pca is None:
        shift *= layout.is_numeric[columns]
    basis = Basis(columns=columns.tolist(), scales=scales[columns], rotation=None, shift=shift)
    if scaling.pca is None or not len(columns):
        return basis
    rotation = _principal_axes(
        basis.summarise(summary if scaling.intercept else summary.uncentred()), scaling
    )
    return Basis(
        columns=basis.columns, scales=basis.scales, rotation=rotation, shift=shift @ rotation
    )


def precedence(layout: Layout) -> Indices:
    """Of design columns that explain each other, least squares keeps those that come first here.

    Levels lead, the largest category's first, just as if it were absorbed. A column that is fixed
    within each level is then the one that is aliased. Otherwise it would take over one arbitrary
    level's effect, and with it a p-value that means nothing.
    """
    ranks = layout.is_numeric.astype(np.int64)
    for block in layout.level_blocks:
        ranks[block.span] = -block.size
    return ranks


def _principal_axes(summary: Summary, scaling: Scaling) -> Floats:
    assert scaling.pca is not None
    values, vectors = summary.spectrum()
    rank = np.count_nonzero(values > 1e-14 * values[0])
    share = np.cumsum(values) / values.sum()
    wanted = int(scaling.pca) if scaling.pca >= 1 else np.searchsorted(share, scaling.pca) + 1
    count = min(wanted, rank)
    # Without a penalty, the components' scales are free, and equal ones suit every solver best.
    sds = 1.0 if scaling.penalised else np.sqrt(values[:count] / summary.weight)
    return np.asarray(vectors[:, :count] / sds)
