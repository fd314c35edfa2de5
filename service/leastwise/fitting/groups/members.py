"""The models of several groups, and the one function that is made of them and the pooled model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from itertools import chain
from typing import Any, Self

import numpy as np

from leastwise.arrays import Floats, Indices, Mask
from leastwise.errors import Invalid, Notice
from leastwise.features.group_scales import GroupScales
from leastwise.features.unseen import with_absent_levels_averaged
from leastwise.fields import Params
from leastwise.fitting.groups.plan import GroupPlan
from leastwise.model.functions.grouped import GroupedFunctions, GroupedLinear
from leastwise.model.functions.linear import Linear
from leastwise.model.predictor import Predictor


@dataclass(frozen=True)
class Members:
    """Each field has an entry for each group that was fitted, or else is empty."""

    groups: Indices  # their codes
    centres: Floats
    factors: Floats
    means: Floats
    term_means: Floats
    converged: Mask
    params: list[Params]  # what each derived or tuned for itself
    linear: Floats  # (groups, 1 + terms): the intercept and the weights
    functions: list[Any] = field(default_factory=list)  # if they are not linear
    # For least squares in batches: see `GroupSolutions`.
    inverses: Floats = field(default_factory=lambda: np.empty(0))
    ranks: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    notices: list[tuple[int, Notice]] = field(default_factory=list)  # each with its group

    @classmethod
    def of(
        cls, group: int, predictor: Predictor, converged: bool = True, params: Params | None = None
    ) -> Self:
        blueprint, function = predictor.blueprint, predictor.function
        linear = np.r_[function.intercept, function.weights] if isinstance(function, Linear) else []
        return cls(
            np.array([group]),
            blueprint.centres[None],
            blueprint.factors[None],
            blueprint.means[None],
            predictor.term_means[None],
            np.array([converged]),
            [params or {}],
            np.array([linear]),
            [] if len(linear) else [function],
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        def join(own: list[Any]) -> Any:
            if isinstance(own[0], list):
                return list(chain(*own))
            return np.concatenate([array for array in own if len(array)] or own[:1])

        return cls(*(join([getattr(part, f.name) for part in parts]) for f in fields(cls)))


def grouped_predictor(plan: GroupPlan, members: Members | None, pooled: Predictor) -> Predictor:
    last, layout = Members.of(-1, pooled), pooled.blueprint.layout
    every = Members.joined([members, last]) if members else last
    owners = np.full(plan.category.size, len(every.groups) - 1)
    owners[every.groups[:-1]] = np.arange(len(every.groups) - 1)
    if not np.isfinite(every.linear).all():
        raise Invalid("A group's coefficients overflow. Bring the columns to more moderate units.")
    shared: dict[str, Any] = {
        "intercept": _baseline(pooled),
        "owners": owners.tolist(),
        "scales": GroupScales(centres=every.centres, factors=every.factors, means=every.means),
        "term_means": every.term_means,
    }
    function: GroupedLinear | GroupedFunctions
    if every.functions:
        function = GroupedFunctions(**shared, functions=every.functions)
    else:
        weights = with_absent_levels_averaged(layout, every.linear[:, 1:], every.term_means)
        function = GroupedLinear(**shared, intercepts=every.linear[:, 0], weights=weights)
    return Predictor(
        blueprint=pooled.blueprint.model_copy(update={"layout": plan.layout(layout)}),
        term_means=np.append(pooled.term_means, plan.shares),
        term_sds=np.append(pooled.term_sds, np.sqrt(plan.shares * (1 - plan.shares))),
        function=function,
        link=pooled.link,
        loss=pooled.loss,
    )


def _baseline(pooled: Predictor) -> float:
    try:
        return pooled.function.baseline(pooled.term_means)
    except Invalid:  # it can't be explained, and so needs none
        return 0.0
