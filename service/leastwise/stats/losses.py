"""What a prediction's error costs. A model's folds are judged by its loss."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from leastwise.arrays import Floats
from leastwise.fields import Stored


class OwnLosses(Stored):
    """A field for each loss's `metric`, which metrics and tuning trials have where it applies."""


class SquaredLoss(Stored):
    """For a model of the mean."""

    kind: Literal["squared"] = "squared"
    metric: ClassVar[str | None] = None  # every model reports it, as `mse`

    def of(self, errors: Floats) -> Floats:
        """Each row's cost, for errors that are actual minus predicted."""
        return errors * errors


Loss = Annotated[SquaredLoss, Field(discriminator="kind")]
