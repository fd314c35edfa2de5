"""What a prediction's error costs. A model's folds are judged by its loss."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from leastwise.arrays import Floats
from leastwise.fields import Statistic, Stored, optional


class OwnLosses(Stored):
    """A field for each loss's `metric`, which metrics and tuning trials have where it applies."""

    pinball: Statistic = optional("For a model of a quantile: the mean pinball loss.")


class SquaredLoss(Stored):
    """For a model of the mean."""

    kind: Literal["squared"] = "squared"
    metric: ClassVar[str | None] = None  # every model reports it, as `mse`

    def of(self, errors: Floats) -> Floats:
        """Each row's cost, for errors that are actual minus predicted."""
        return errors * errors


class PinballLoss(Stored):
    """For a quantile. At 0.9, predicting too little costs nine times as much as too much."""

    kind: Literal["pinball"] = "pinball"
    metric: ClassVar[str | None] = "pinball"
    quantile: float = Field(gt=0, lt=1)

    def of(self, errors: Floats) -> Floats:
        return errors * (self.quantile - (errors < 0))


Loss = Annotated[SquaredLoss | PinballLoss, Field(discriminator="kind")]
