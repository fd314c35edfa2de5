"""What every kind of fitted function can do. Prediction and the exports ask for nothing else."""

import math
from abc import abstractmethod

from leastwise.arrays import Floats, Indices
from leastwise.errors import counted, quote
from leastwise.features.blueprint import Blueprint
from leastwise.features.expanded import Expanded
from leastwise.features.expressions import Expression
from leastwise.features.layout import Layout
from leastwise.fields import Stored


class Function(Stored):
    """From a row to its response: the prediction, before the link is undone."""

    intercept: float

    @property
    @abstractmethod
    def holds_training_rows(self) -> bool:
        """Whether whoever can export it could read rows of the training table."""

    @property
    def least_response(self) -> float:
        """Below which the truth is not expected either, so that an interval stops there."""
        return -math.inf

    def on_gaps(self, count: int, column: str) -> str:
        """What it does with gaps in a number that had some in training, for a warning."""
        return f"Filled {counted(count, 'gap')} in {quote(column)} with the training mean."

    @abstractmethod
    def check(self, layout: Layout) -> None:
        """`require` that it fits the layout, since it may come from an import."""

    @abstractmethod
    def cost_per_row(self, layout: Layout) -> int:
        """Multiplications, roughly. It decides whether a request is worth a worker process."""

    @abstractmethod
    def respond(self, rows: Expanded, chosen: Indices) -> Floats:
        """The responses of the `chosen` rows. None may depend on the rows that came with it."""

    def contributors(self, layout: Layout) -> list[str]:
        return layout.order

    @abstractmethod
    def contributions(self, rows: Expanded) -> Floats:
        """(rows, contributors): what each adds to `baseline`."""

    @abstractmethod
    def baseline(self, term_means: Floats) -> float:
        """The mean response over the training rows."""

    @abstractmethod
    def expression(self, blueprint: Blueprint) -> Expression:
        """The response, for the exports."""
