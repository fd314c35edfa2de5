"""Places the knots of `smooth` and `calendar`, from a sample of the training rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from leastwise.data.splits import Parts
from leastwise.data.subset import Subset
from leastwise.errors import Notice, quote
from leastwise.features.layout import Layout
from leastwise.features.rows import Schema
from leastwise.features.spline import Spline, learn_splines

_SAMPLE_ROWS, _SAMPLE_CELLS = 20_000, 5_000_000


@dataclass(frozen=True)
class Knots:
    """Random folds cover the ground that all the rows do, and share their knots.

    A fold in time has its own. With those of later rows, it would take the slope of its forecast
    from the few rows past its last knot, and fit a season to part of a year.
    """

    splines: list[Spline] = field(default_factory=list)
    by_fold: dict[Parts, list[Spline]] = field(default_factory=dict)

    @classmethod
    def place(cls, schema: Schema, training: Subset) -> Self:
        if not (schema.smooth or schema.calendar):
            return cls()
        rows = training.sample(min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(schema.features)))
        folds = training.split.folds if training.split.strategy == "time" else []
        own = {p: learn_splines(schema, rows.numbers[rows.are_in(p)]) for p, _ in folds}
        return cls(learn_splines(schema, rows.numbers), own)

    def of_fold(self, layout: Layout, parts: Parts) -> Layout:
        if not layout.splines or parts not in self.by_fold:
            return layout
        return Layout.model_validate(layout.model_dump() | {"splines": self.by_fold[parts]})

    def notices(self, schema: Schema) -> Iterator[Notice]:
        made = {(spline.column, spline.cycle is not None) for spline in self.splines}
        for name in (name for name in schema.smooth if (name, False) not in made):
            why = "it has under three values, or is a date with a season and under two years"
            message = f"`smooth` left {quote(name)} straight: {why}."
            yield Notice(code="no_terms", column=name, message=message)
        for name in (name for name in schema.calendar if (name, True) not in made):
            why = "weekdays need two weeks of days, a season 400 days, and hours a time of day"
            message = f"`calendar` found no terms for {quote(name)}: {why}."
            yield Notice(code="no_terms", column=name, message=message)
