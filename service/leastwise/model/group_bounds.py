"""The parts of an interval that a group with a model of its own has for itself."""

import numpy as np
from scipy import special

from leastwise.arrays import Floats, Indices, Mask
from leastwise.errors import Invalid
from leastwise.features.expanded import Expanded
from leastwise.model.inputs import Inputs
from leastwise.model.model import Model
from leastwise.stats.group_intervals import GroupIntervals
from leastwise.stats.intervals import no_held_out_rows

_MANY = 10**6  # degrees of freedom, at which t is normal


class GroupBounds:
    """Its margins are for the rows that are `is_own`. The others are the pooled model's."""

    def __init__(self, model: Model, intervals: GroupIntervals, inputs: Inputs) -> None:
        function = model.predictor.grouped
        self._model, self._intervals, self._inputs = model, intervals, inputs
        self._function, members = function, function.members(inputs.codes)
        self.is_own: Mask = members != function.pooled
        self._members: Indices = members[self.is_own]

    @property
    def is_exact(self) -> bool:
        """Whether `noise` leaves out the error of the fitted value."""
        return self._intervals.held_out is None

    def noise(self, level: float, is_weighed: bool) -> Floats:
        if (own := self._intervals.held_out or self._intervals.exact) is None:
            raise no_held_out_rows()
        margins = own.margins(self._members, level)
        if (weighting := self._model.weighting) and not is_weighed:  # for doubt about the weight
            margins *= weighting.t_quantile(level, _MANY) / special.stdtrit(_MANY, (1 + level) / 2)
        return margins

    def mean_margins(self, level: float) -> Floats:
        if (exact := self._intervals.exact) is None:
            raise Invalid(
                "With `by`, interval_type=confidence needs a plain ols model with no filled gaps "
                "and not too many terms. For this model, ask for a prediction interval."
            )
        function, inputs = self._function, self._inputs

        def leverages(rows: Expanded) -> Floats:
            members = function.members(rows.codes)
            design = function.scales.design(
                rows.blueprint, rows.numbers, rows.codes, members, False
            )
            return exact.leverages(design, function.term_means, members)

        cells = inputs.numbers[self.is_own], inputs.codes[self.is_own]
        errors = np.sqrt(self._model.predictor.by_blocks(leverages, *cells))
        return np.asarray(exact.margins(self._members, level) * errors)
