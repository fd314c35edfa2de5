"""No algorithm of its own: it names those that are worth comparing on a table."""

from collections.abc import Callable

from leastwise.algorithms.algorithm import Algorithm, Approach
from leastwise.algorithms.elastic_net import ElasticNet
from leastwise.algorithms.huber import Huber
from leastwise.algorithms.lasso import Lasso
from leastwise.algorithms.ols import LeastSquares
from leastwise.algorithms.ridge import Ridge
from leastwise.algorithms.svr import SupportVectors
from leastwise.errors import Notice
from leastwise.features.layout import Layout

_SVR_ROWS, _SVR_TERMS = 10_000, 1500
_MOST_CELLS_IN_MEMORY = 50_000_000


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

    def contenders(
        self, n_rows: int, layout_of: Callable[[Approach], Layout]
    ) -> tuple[list[Algorithm], list[Notice]]:
        """From the simplest up. Gradient descent is not among them: its model is that of ols."""
        degree = self.degree or 1
        family: list[type[Algorithm]] = [LeastSquares, Ridge, Lasso, ElasticNet]
        linear = [self.become(algorithm, degree=degree) for algorithm in family]
        may_curve = self.degree is None and bool(layout_of(self).numbers)
        curved: list[Algorithm] = [self.become(Ridge, degree="auto")] if may_curve else []
        huber = self.become(Huber, degree=degree)
        if n_rows * layout_of(huber).width > _MOST_CELLS_IN_MEMORY:
            why = "they need every row in memory, and would be slow"
            return linear + curved, [_not_tried(f"huber and svr were not tried: {why}.")]
        contenders = [*linear, huber, *curved]
        svr = self.become(SupportVectors, degree=1 if degree == "auto" else degree)
        if not self.fit_intercept:
            return contenders, [_not_tried("svr was not tried: it has an intercept.")]
        if layout_of(svr).width > _SVR_TERMS:
            why = "it would be slow with so many terms"
            return contenders, [_not_tried(f"svr was not tried: {why}.")]
        if n_rows <= _SVR_ROWS:
            return [*contenders, svr], []
        message = f"svr was fitted on a subsample of {_SVR_ROWS:,} rows; the others used them all."
        subsampled = svr.changed(max_rows=_SVR_ROWS)
        return [*contenders, subsampled], [Notice(code="subsampled", message=message)]


def _not_tried(message: str) -> Notice:
    return Notice(code="not_tried", message=message)
