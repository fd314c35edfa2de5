"""No algorithm of its own: it names those that are worth comparing on a table."""

from collections.abc import Callable

from leastwise.algorithms.algorithm import Algorithm, Approach
from leastwise.algorithms.gam import GeneralisedAdditive
from leastwise.algorithms.huber import Huber
from leastwise.algorithms.lasso import Lasso
from leastwise.algorithms.ols import LeastSquares
from leastwise.algorithms.ridge import Ridge
from leastwise.errors import Notice, quote_all
from leastwise.features.layout import Layout

_LAW_COLUMNS = 4
_HUBER_WORK = 20_000_000  # rows × terms². With many rows, a few outliers barely move least squares.


class Auto(Approach):
    key = "auto"
    title = "The best of several"

    @property
    def needs_rows(self) -> bool:
        return False

    @property
    def tunes(self) -> bool:
        return True

    @property
    def can_absorb(self) -> bool:
        return True

    def folds_to_fit(self, n_rows: int, n_features: int, in_time: bool) -> int:
        """Every contender gets the same folds, so as many as the costliest can afford."""
        if self._unlike_gam:
            return super().folds_to_fit(n_rows, n_features, in_time)
        return self.become(GeneralisedAdditive).folds_to_fit(n_rows, n_features, in_time)

    def contenders(
        self, n_rows: int, layout_of: Callable[[Approach], Layout]
    ) -> tuple[list[Algorithm], list[Notice]]:
        """From the simplest up. The others are left out because one of these is always as good."""
        degree, numbers = self.degree or 1, layout_of(self).numbers
        family: list[type[Algorithm]] = [LeastSquares, Ridge, Lasso]
        contenders = [self.become(algorithm, degree=degree) for algorithm in family]
        huber = self.become(Huber, degree=degree)
        if n_rows * layout_of(huber).width ** 2 <= _HUBER_WORK:
            contenders.append(huber)
        # A polynomial beats curves only where it is the very law, which takes a few plain numbers.
        may_be_law = len(numbers) <= _LAW_COLUMNS and all(own.type == "number" for own in numbers)
        if self.degree is None and numbers and (may_be_law or self._unlike_gam):
            contenders.append(self.become(Ridge, degree="auto"))
        if self._unlike_gam:
            why = f"it does not take {quote_all(self._unlike_gam)}"
            return contenders, [Notice(code="not_tried", message=f"gam was not tried: {why}.")]
        return [*contenders, self.become(GeneralisedAdditive, remainder=self.by is None)], []

    @property
    def _unlike_gam(self) -> list[str]:
        return self.become(GeneralisedAdditive).refused_options()
