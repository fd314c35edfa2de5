"""What a prediction's error costs. A model's folds are judged by its loss."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import special

from leastwise.arrays import Floats
from leastwise.fields import Statistic, Stored, optional


class OwnLosses(Stored):
    """A field for each loss's `metric`, which metrics and tuning trials have where it applies."""

    pinball: Statistic = optional("For a model of a quantile: the mean pinball loss.")
    deviance: Statistic = optional("For a model of counts: the mean Poisson deviance.")


class SquaredLoss(Stored):
    """For a model of the mean."""

    kind: Literal["squared"] = "squared"
    metric: ClassVar[str | None] = None  # every model reports it, as `mse`

    def of(self, actual: Floats, predicted: Floats) -> Floats:
        """Each row's cost."""
        return (actual - predicted) ** 2


class PinballLoss(Stored):
    """For a quantile. At 0.9, predicting too little costs nine times as much as too much."""

    kind: Literal["pinball"] = "pinball"
    metric: ClassVar[str | None] = "pinball"
    quantile: float = Field(gt=0, lt=1)

    def of(self, actual: Floats, predicted: Floats) -> Floats:
        return (actual - predicted) * (self.quantile - (actual < predicted))


class PoissonLoss(Stored):
    """For counts: twice the log likelihood that is lost against predicting the count itself."""

    kind: Literal["poisson"] = "poisson"
    metric: ClassVar[str | None] = "deviance"

    def of(self, actual: Floats, predicted: Floats) -> Floats:
        return np.asarray(2 * special.kl_div(actual, predicted))


Loss = Annotated[SquaredLoss | PinballLoss | PoissonLoss, Field(discriminator="kind")]
