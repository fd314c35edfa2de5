"""The stored sample of rows, as the charts need it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.arrays import Floats, Mask
from leastwise.model.model import Model
from leastwise.report.charts import Axis, Layer, Scale
from leastwise.report.curves import Curve, from_sums, to_sums
from leastwise.report.wording import short
from leastwise.stats.sample import ReportSample


def numeric_param(model: Model, name: str) -> float | None:
    """An imported model may hold anything under any name."""
    value = model.params.get(name)
    return float(value) if isinstance(value, int | float) else None


def target_axis(model: Model, prefix: str = "") -> Axis:
    scale: Scale = "log" if model.predictor.blueprint.layout.log_target else "linear"
    return Axis(prefix + short(model.target), "date" if model.target_type == "date" else scale)


def tube_of(model: Model) -> float | None:
    """Half the width of an SVR's tube, on the scale that was fitted."""
    return numeric_param(model, "epsilon")


@dataclass(frozen=True)
class Points:
    model: Model
    sample: ReportSample

    @cached_property
    def test(self) -> Mask:
        return np.array(self.sample.test, np.bool_)

    @cached_property
    def drawn(self) -> Mask:
        """The rows drawn at random. The others were kept for being extreme."""
        return np.array(self.sample.random, np.bool_)

    @cached_property
    def held_out(self) -> Floats:
        """Each row's prediction by a fit that did not see it, or NaN."""
        out_of_fold = np.array(self.sample.out_of_fold, np.float64)
        return np.where(self.test, self.sample.predicted, out_of_fold)

    @cached_property
    def errors(self) -> Floats:
        """On the scale that was fitted. Unlike the sample's residuals, they are not weighted."""
        link = self.model.predictor.link
        return link.to_response(self.sample.actual) - link.to_response(self.sample.predicted)

    @cached_property
    def support(self) -> Mask:
        """The training rows on or outside an SVR's tube, to the solver's tolerance."""
        if (epsilon := tube_of(self.model)) is None:
            return np.zeros_like(self.test)
        spread = float(self.model.predictor.link.to_response(self.sample.actual).std())
        return np.asarray(~self.test & (np.abs(self.errors) >= epsilon - 1e-3 * spread))

    def column(self, name: str) -> Floats | None:
        values = self.sample.columns.get(name)
        return None if values is None else np.array(values, np.float64)

    def dots(self, x: Floats, y: Floats, mark_support: bool = False) -> list[Layer]:
        """A layer for each kind of row that there is."""
        support = self.support & mark_support
        # A subsample's support vectors are only some of the rows outside its tube.
        saw_all = self.model.n_rows == self.model.metrics.train.n
        kinds = [
            (
                "train",
                "Inside the tube" if support.any() else "Training row",
                ~self.test & ~support,
            ),
            ("support", "Support vector" if saw_all else "Outside the tube", support),
            ("held", "Held-out row", self.test),
        ]
        return [
            Layer("dots", style, x[chosen], y[chosen], label=label * (not chosen.all()))
            for style, label, chosen in kinds
            if chosen.any()
        ]

    def partial_residuals(self, curve: Curve, values: Floats) -> Floats:
        """Each row's error, added to the curve at that row's value.

        The wildest errors are left out, or they would flatten every curve.
        """
        model, sample = self.model, self.sample
        errors = to_sums(model, sample.actual) - to_sums(model, sample.predicted)
        on_curve = np.interp(values, curve.grid, to_sums(model, curve.predicted), np.nan, np.nan)
        sizes = np.where(errors == -np.inf, 0, np.abs(errors))  # a count of 0 is drawn at 0
        usual = sizes <= 3 * np.nanquantile(sizes, 0.9)
        heights = from_sums(model, on_curve + errors)
        highest = max(sample.actual.max(), curve.predicted.max())  # a ratio to a tiny value is huge
        return np.where(usual & (heights <= highest), heights, np.nan)
