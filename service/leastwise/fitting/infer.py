"""The standard errors and tests of a least-squares fit, by term and by column."""

from collections import defaultdict

import numpy as np
from scipy import sparse

from leastwise.arrays import Floats
from leastwise.errors import Invalid, quote
from leastwise.features.layout import Layout
from leastwise.fitting.solve import Solved
from leastwise.solvers.least_squares import solve_least_squares
from leastwise.stats.inference import Inference, JointTest, Regression, TermInference
from leastwise.training.solution import Linearised
from leastwise.training.training import Training


def infer(
    training: Training, solved: Solved, regression: Regression, cluster: str | None
) -> Inference:
    layout, matrix = training.blueprint.layout, solved.terms.matrix
    if linearised := solved.solution.linearised:
        training = linearised.training
    assert solved.raw is not None
    if cluster and not regression.tests_df:
        raise Invalid(f"`cluster` needs at least 2 values, and {quote(cluster)} has one.")
    errors, units = regression.standard_errors(matrix @ regression.whitening.inverse)
    errors[1 + np.delete(np.arange(layout.width), training.independent)] = np.nan
    if cluster in layout.category_places:  # each of its levels rests on one cluster
        errors[1 + np.array(layout.terms_of[cluster])] = np.nan
    if linearised:
        errors[linearised.unbounded] = np.nan
    intercept, *terms = regression.term_tests(solved.raw, errors, units)

    fitted = set(training.independent.tolist())
    columns = {
        name: _joint_test(regression, matrix, terms, places, [p for p in places if p in fitted])
        for name, places in _terms_by_column(layout).items()
    }
    for place, block in enumerate(layout.absorbed):
        columns[block.category.column.name] = _absorbed_test(training, regression, place)
    named = zip(solved.terms.names, terms, strict=True)
    inference = regression.inference(intercept, {n: t for n, t in named if n is not None}, columns)
    return _of_counts(inference, regression, linearised) if linearised else inference


def _of_counts(inference: Inference, regression: Regression, linearised: Linearised) -> Inference:
    """Without what holds only for the last least-squares step."""
    deviance, split = -2 * linearised.log_likelihood, linearised.training.rows.split
    own = {
        "dispersion": regression.variance,
        "aic": deviance + 2 * regression.n_parameters,
        "bic": deviance + np.log(split.n_rows - split.n_test) * regression.n_parameters,
    }
    undefined = ["residual_sd", "r2", "adjusted_r2"]
    undefined += ["f_statistic", "f_p_value"] * bool(linearised.unbounded.any())
    return Inference.model_validate(dict(inference) | own | dict.fromkeys(undefined))


def _terms_by_column(layout: Layout) -> dict[str, list[int]]:
    """The design's terms. A column has its powers, and a product goes under `a:b`."""
    as_asked = {frozenset(pair): pair for pair in layout.interactions}
    places: dict[str, list[int]] = defaultdict(list, {name: [] for name in layout.order})
    for place, term in enumerate(layout.terms[: layout.width]):
        names = layout.columns_of(term)
        if layout.exposure not in names:
            places[":".join(as_asked.get(frozenset(names), names))].append(place)
    return {name: own for name, own in places.items() if name != layout.exposure}


def _joint_test(
    regression: Regression,
    raw_matrix: sparse.csr_array,
    terms: list[TermInference | None],
    places: list[int],
    fitted: list[int],
) -> JointTest | None:
    """That the reported coefficients are zero, of those among `places` that are not aliased."""
    tests = [terms[place] for place in fitted]
    if not tests or not all(tests):
        return None
    if len(tests) == 1 and (only := tests[0]):
        statistic = None if only.t is None else only.t * only.t
        test = JointTest(f_statistic=statistic, df=1, p_value=only.p_value)
        return None if only.p_value is None else test
    inverse, shares = regression.whitening.inverse, raw_matrix[1 + np.array(fitted)]
    # Unless a product feeds these coefficients too, the centred terms' are zero just when they are,
    # and keep digits that raw powers lose.
    is_closed = set(shares.indices.tolist()) <= set(places)
    return regression.wald_test(_orthonormal(inverse[fitted] if is_closed else shares @ inverse))


def _orthonormal(rows: Floats) -> Floats:
    return np.asarray(np.linalg.qr((rows / np.abs(rows).max(axis=1, keepdims=True)).T)[0].T)


def _absorbed_test(training: Training, regression: Regression, place: int) -> JointTest | None:
    """Of the absorbed category at this place among them, against the fit without it."""
    crossing = training.problem.crossing
    fitted = [own for own, rank in enumerate(crossing.ranks) if rank] if crossing else [0]
    if regression.sandwich or place not in fitted:
        return None
    rest = training.independent_problem.absorbing([own for own in fitted if own != place])
    without = solve_least_squares(rest)
    tested = regression.n_parameters - without.rank - rest.n_intercepts
    return regression.f_test(without.sse - training.least_squares.sse, tested)
