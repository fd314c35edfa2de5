"""The blueprints of many groups that share one layout, and the design of their mixed rows.

A member is one fitted model: a group's own or, last of all, the pooled one.
"""

from typing import Self

import numpy as np
from pydantic import model_validator

from leastwise.arrays import Codes, Floats, Indices, Mask, compiled
from leastwise.features.blueprint import Blueprint, raw_shares
from leastwise.features.layout import Layout
from leastwise.features.terms.number import Numbers
from leastwise.fields import Matrix, Stored, require


class GroupScales(Stored):
    """Each is (members, numeric columns), and means what it does in `Blueprint`."""

    centres: Matrix
    factors: Matrix
    means: Matrix

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        require(self.centres.shape == self.factors.shape == self.means.shape, "shapes differ")
        return self

    def blueprint(self, member: int, shared: Blueprint) -> Blueprint:
        """The member's own, which lacks the column of groups that `shared` has."""
        return Blueprint.model_construct(
            layout=shared.layout.ungrouped,
            centres=self.centres[member],
            factors=self.factors[member],
            means=self.means[member],
            imputed=shared.imputed,
            lows=shared.lows,
            highs=shared.highs,
        )

    def design(
        self,
        shared: Blueprint,
        numbers: Floats,
        codes: Codes,
        members: Indices,
        compact: bool,
        spare: int = 0,
    ) -> Floats:
        """Each row as its own member's blueprint expands it. What is unknown stays NaN.

        `spare` columns follow, for the caller to fill.
        """
        layout, imputed = shared.layout, ~np.isnan(shared.scales.fills)
        blocks = layout.compact.blocks if compact else layout.blocks
        width = len(layout.compact.places) if compact else layout.width
        design = np.empty((len(numbers), width + spare))
        _scale(numbers, members, self.centres, self.factors, self.means, imputed, design)
        filled = numbers
        if layout.splines and imputed.any():  # a curve would fill its gaps with the shared mean
            filled = np.where(np.isnan(numbers) & imputed, self.means[members], numbers)
        for block in blocks:
            if not isinstance(block, Numbers):
                block.expand(filled if block.is_numeric else numbers, codes, shared.scales, design)
        return design

    def in_raw_terms(self, layout: Layout, intercepts: Floats, weights: Floats) -> Floats:
        """(members, 1 + terms): the intercept and coefficients in the columns' own units."""
        raw = np.column_stack([intercepts, weights])
        raw[:, 1 : 1 + layout.width] = 0
        slopes, constants = list(self.factors.T), list(-(self.centres * self.factors).T)
        for place, term, share in raw_shares(layout, slopes, constants):
            raw[:, place] += share * weights[:, term]
        return raw + 0.0  # no negative zeros


@compiled()
def _scale(
    numbers: Floats,
    members: Indices,
    centres: Floats,
    factors: Floats,
    means: Floats,
    imputed: Mask,
    design: Floats,
) -> None:
    for i in range(len(members)):
        member = np.uint64(members[i])
        for j in range(len(imputed)):
            is_filled = imputed[j] and np.isnan(numbers[i, j])
            value = means[member, j] if is_filled else numbers[i, j]
            design[i, j] = (value - centres[member, j]) * factors[member, j]
