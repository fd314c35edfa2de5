"""What changes when a forecast is asked about dates after those that it learned from."""

import numpy as np

from leastwise.arrays import Floats, Mask
from leastwise.errors import Notice, counted, quote
from leastwise.features.blueprint import Blueprint
from leastwise.fields import Stored, require
from leastwise.stats.horizon import Widening


class Forecast(Stored):
    column: str  # the date feature that the rows followed
    widening: Widening
    doubt: str | None  # why the model can't be trusted past its dates, and what to do

    def check(self, blueprint: Blueprint) -> None:
        spans = zip(blueprint.layout.numbers, blueprint.highs - blueprint.lows, strict=True)
        dates = [column.name for column, span in spans if column.type == "date" and span > 0]
        require(self.column in dates, "a forecast needs a range of dates")

    def horizons(self, blueprint: Blueprint, numbers: Floats) -> Floats:
        """How far each row is past the last training date, in spans of the training dates."""
        place = blueprint.layout.number_places[self.column]
        first, last = blueprint.lows[place], blueprint.highs[place]
        return np.asarray((numbers[:, place] - last) / (last - first))

    def warnings(self, blueprint: Blueprint, numbers: Floats, wanted: Mask | None) -> list[Notice]:
        if self.doubt is None:
            return []
        ahead = self.horizons(blueprint, numbers) > 0
        if not (count := np.count_nonzero(ahead if wanted is None else ahead & wanted)):
            return []
        last = np.floor(blueprint.highs[blueprint.layout.number_places[self.column]]).astype(int)
        message = (
            f"{quote(self.column)} is past its last training date ({last.astype('M8[D]')}) in "
            f"{counted(int(count), 'row')}, where this model can't be trusted: {self.doubt}"
        )
        return [Notice(code="extrapolation", column=self.column, message=message)]
