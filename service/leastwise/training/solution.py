"""What an algorithm makes of one set of training rows."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from leastwise.arrays import Floats, Indices, Mask
from leastwise.errors import Notice
from leastwise.fields import Params
from leastwise.model.model import SolverReport
from leastwise.model.predictor import Predictor
from leastwise.solvers.linear import LinearFits
from leastwise.training.training import Training

_LOSSES_KEPT = 1000


class Linearised(NamedTuple):
    """The least-squares problem that a reweighted fit ended on. It gives the standard errors."""

    training: Training
    log_likelihood: float
    unbounded: Mask  # the intercept, then each term: whether it has no finite best value


@dataclass(frozen=True)
class Solution:
    predictor: Predictor
    report: SolverReport
    params: Params = field(default_factory=dict)  # the values that were derived
    notices: list[Notice] = field(default_factory=list)
    n_rows: int | None = None  # that were fitted, if not all the training rows
    # Rows' positions and their responses, if the solver has them and they are costly to compute.
    fitted: tuple[Indices, Floats] | None = None
    linearised: Linearised | None = None


def linear_solution(training: Training, fits: LinearFits, **params: float) -> Solution:
    """From the first of `fits`, which are in the solver's coordinates."""
    losses = fits.loss_history
    if losses is not None and len(losses) > _LOSSES_KEPT:
        losses = losses[np.linspace(0, len(losses) - 1, _LOSSES_KEPT).round().astype(int)]
    report = SolverReport(
        converged=fits.converged,
        iterations=fits.iterations,
        loss_history=None if losses is None else losses.tolist(),
    )
    return Solution(training.predictor(training.linear(fits)), report, dict(params))
