"""A function for each group of rows. The layout's last category says which group a row is in.

A member is one fitted model. The last is the pooled one, which learned from all the rows. It serves
the groups that were too small for their own, and those that training never saw.
"""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeInt

from leastwise.arrays import Codes, Floats, Indices, compiled
from leastwise.errors import counted, quote
from leastwise.features.blueprint import Blueprint
from leastwise.features.expanded import Expanded
from leastwise.features.expressions import Expression, Select
from leastwise.features.group_scales import GroupScales
from leastwise.features.layout import Layout
from leastwise.fields import Matrix, Vector, require
from leastwise.model.functions.additive import Additive
from leastwise.model.functions.additive_stack import AdditiveStack
from leastwise.model.functions.function import Function
from leastwise.model.functions.kernel import KernelExpansion
from leastwise.model.functions.linear import Linear
from leastwise.model.functions.rate import Rate, log_exposures


class Grouped(Function):
    """Its `intercept` is only the baseline of explanations: the pooled model's.

    The group's contribution is how far its own baseline lies from that. Each other column's is
    measured from that column's mean in the group.
    """

    owners: list[NonNegativeInt]  # each group's member
    scales: GroupScales
    term_means: Matrix  # (members, terms), over each one's own rows

    @abstractmethod
    def member(self, place: int, layout: Layout) -> Function: ...

    @property
    def pooled(self) -> int:
        return len(self.term_means) - 1

    @cached_property
    def _by_code(self) -> Indices:
        """The codes of a gap and of an unseen level are negative, and so count from the end."""
        return np.array([*self.owners, self.pooled, self.pooled], np.int64)

    def members(self, codes: Codes) -> Indices:
        return self._by_code.take(codes[:, -1])

    def on_gaps(self, count: int, column: str) -> str:
        return f"Filled {counted(count, 'gap')} in {quote(column)} with the group's training mean."

    def check(self, layout: Layout) -> None:
        require(layout.n_absorbed and len(layout.order) > 1, "no column of groups")
        require(len(self.owners) == layout.categories[-1].size, "the groups differ")
        require(max(self.owners) <= self.pooled, "no such member")
        count = len(self.term_means)
        require(self.term_means.shape[1] == layout.ungrouped.n_terms, "the members' terms differ")
        require(self.scales.means.shape == (count, len(layout.numbers)), "the scales differ")

    def baseline(self, term_means: Floats) -> float:
        return self.intercept

    def expression(self, blueprint: Blueprint) -> Expression:
        layout = blueprint.layout
        each = {
            place: self.member(place, layout).expression(self.scales.blueprint(place, blueprint))
            for place in set(self.owners)
        }
        return Select(layout.categories[-1], dict(enumerate(map(each.__getitem__, self.owners))))


class GroupedLinear(Grouped):
    """Its members are rows of one matrix, so mixed rows are predicted without being sorted.

    A level that a member's rows lacked has that member's average effect as its weight.
    """

    kind: Literal["grouped_linear"] = "grouped_linear"
    intercepts: Vector
    weights: Matrix  # (members, terms)

    @property
    def holds_training_rows(self) -> bool:
        return False

    def member(self, place: int, layout: Layout) -> Linear:
        intercept, weights = float(self.intercepts[place]), self.weights[place]
        if layout.exposure is None:
            return Linear.model_construct(intercept=intercept, weights=weights)
        usual = float(self.scales.means[place, layout.number_places[layout.exposure]])
        return Rate.model_construct(intercept=intercept, weights=weights, usual=usual)

    def check(self, layout: Layout) -> None:
        super().check(layout)
        require(self.weights.shape == self.term_means.shape, "the weights don't fit the terms")
        require(len(self.intercepts) == len(self.weights), "the intercepts don't fit the members")

    def cost_per_row(self, layout: Layout) -> int:
        return 2 * (len(layout.compact.places) + len(layout.compact.coded))

    def respond(self, rows: Expanded, chosen: Indices) -> Floats:
        blueprint, members = rows.blueprint, self.members(rows.codes)
        compact = blueprint.layout.compact
        design = self.scales.design(blueprint, rows.numbers, rows.codes, members, compact=True)
        fits = self.intercepts, self.weights, self.term_means
        sums = _member_sums(design, rows.codes, members, *fits, compact.places, compact.lookups)
        if blueprint.layout.exposure is not None:
            sums += log_exposures(blueprint, rows.numbers)
        return sums.take(chosen)

    def contributions(self, rows: Expanded) -> Floats:
        blueprint, layout, members = rows.blueprint, rows.blueprint.layout, self.members(rows.codes)
        places, effects = layout.compact.places, self._mean_effects
        design = self.scales.design(blueprint, rows.numbers, rows.codes, members, compact=True)
        by_term = design * self.weights[:, places][members] - effects[:, places][members]
        parts = np.asarray(np.where(np.isnan(design), 0, by_term) @ layout.term_shares[places])
        *others, groups = layout.compact.coded
        for block in others:
            codes = rows.codes[:, block.place]
            own = self.weights[members, block.start + np.maximum(codes, 0)]
            own -= effects[:, block.span].sum(axis=1)[members]
            parts[:, layout.order.index(block.category.column.name)] = own * (codes >= 0)
        baselines = (self.intercepts + effects.sum(axis=1) - self.intercept)[members]
        if layout.exposure is not None:
            usual = self.scales.means[members, layout.number_places[layout.exposure]]
            own = log_exposures(blueprint, rows.numbers) - usual
            parts[:, layout.order.index(layout.exposure)] = own
            baselines += usual
        parts[:, layout.order.index(groups.category.column.name)] = baselines
        return parts

    @cached_property
    def _mean_effects(self) -> Floats:
        return self.weights * self.term_means


class GroupedFunctions(Grouped):
    """Its members are functions of any kind."""

    kind: Literal["grouped"] = "grouped"
    functions: list[Annotated[Linear | KernelExpansion | Additive, Field(discriminator="kind")]]

    @property
    def holds_training_rows(self) -> bool:
        """Even without a kernel: a small group's knots are its rows' own values."""
        return True

    @cached_property
    def least_response(self) -> float:
        return min(function.least_response for function in self.functions)

    def member(self, place: int, layout: Layout) -> Function:
        return self.functions[place]

    def on_gaps(self, count: int, column: str) -> str:
        return self.functions[-1].on_gaps(count, column)

    def check(self, layout: Layout) -> None:
        super().check(layout)
        require(len(self.functions) == len(self.term_means), "the functions don't fit the members")
        for function in self.functions:
            function.check(layout.ungrouped)

    def cost_per_row(self, layout: Layout) -> int:
        """With the cost of turning to a member, which each row may need."""
        turning = 500 if self._stackable else min(100 * len(self.functions), 100_000)
        return turning + max(own.cost_per_row(layout.ungrouped) for own in self.functions)

    def respond(self, rows: Expanded, chosen: Indices) -> Floats:
        responses = np.empty(len(chosen))
        if self._stackable:
            order, members, numbers, codes = self._sorted(rows, chosen)
            responses[order] = self._stack.respond(numbers, codes, members)
            return responses
        for function, own, places in self._by_member(rows, chosen):
            responses[places] = function.respond(own, np.arange(len(own)))
        return responses

    def contributors(self, layout: Layout) -> list[str]:
        return max((function.contributors(layout) for function in self.functions), key=len)

    def contributions(self, rows: Expanded) -> Floats:
        layout = rows.blueprint.layout
        names = self.contributors(layout)
        by = names.index(layout.categories[-1].column.name)
        parts, others = np.zeros((len(rows), len(names))), np.delete(np.arange(len(names)), by)
        for function, own, places in self._by_member(rows, np.arange(len(rows))):
            found = function.contributions(own)
            parts[places[:, None], others[: found.shape[1]]] = found
            parts[places, by] = function.baseline(own.term_means) - self.intercept
        return parts

    def baseline(self, term_means: Floats) -> float:
        self.functions[-1].baseline(self.term_means[-1])  # which a kernel refuses
        return self.intercept

    @cached_property
    def _stackable(self) -> list[Additive]:
        """All the members, if each is additive and has no remainder. Otherwise none."""
        plain = [own for own in self.functions if isinstance(own, Additive) and not own.remainder]
        return plain if len(plain) == len(self.functions) else []

    @cached_property
    def _stack(self) -> AdditiveStack:
        return AdditiveStack(self._stackable)

    def _sorted(self, rows: Expanded, chosen: Indices) -> tuple[Indices, Indices, Floats, Codes]:
        """The order that sorts the `chosen` by member; then their members, numbers and codes."""
        members = self.members(rows.codes)[chosen]
        order = np.argsort(members.astype(np.min_scalar_type(self.pooled)), kind="stable")
        own = chosen[order]
        return order, members[order], rows.numbers.take(own, 0), rows.codes[own, :-1]

    def _by_member(
        self, rows: Expanded, chosen: Indices
    ) -> Iterator[tuple[Function, Expanded, Indices]]:
        """Each member that has rows among the `chosen`, those rows, and their places there."""
        order, members, numbers, codes = self._sorted(rows, chosen)
        counts = np.bincount(members)
        present, start = np.flatnonzero(counts), 0
        for member, end in zip(present.tolist(), np.cumsum(counts[present]).tolist(), strict=True):
            blueprint, own = self.scales.blueprint(member, rows.blueprint), slice(start, end)
            expanded = Expanded(blueprint, self.term_means[member], numbers[own], codes[own])
            yield self.functions[member], expanded, order[own]
            start = end


@compiled()
def _member_sums(
    design: Floats,
    codes: Codes,
    members: Indices,
    intercepts: Floats,
    weights: Floats,
    term_means: Floats,
    places: Indices,
    lookups: Indices,
) -> Floats:
    """`design` is compact. A term that rests on an unseen cell takes its member's mean."""
    sums = np.empty(len(members))
    for i in range(len(members)):
        member, total = np.uint64(members[i]), 0.0
        for j in range(len(places)):
            term = np.uint64(places[j])
            value = term_means[member, term] if np.isnan(design[i, j]) else design[i, j]
            total += value * weights[member, term]
        for category in range(len(lookups) - 1):  # the last is that of the groups
            code, start = codes[i, lookups[category, 0]], lookups[category, 1]
            if code >= 0:
                total += weights[member, start + code]
            else:
                for level in range(start, start + lookups[category, 2]):
                    total += weights[member, level] * term_means[member, level]
        sums[i] = total + intercepts[member]
    return sums
