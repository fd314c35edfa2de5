"""The solver layer on arrays, and linear fits in process, beside their peers."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.fits import Fit, Problem, compared, fastest
from benchmarks.results import Agreement, Row, no_worse, same_predictions
from benchmarks.setting import Setting, linear_data
from benchmarks.timing import best_of
from leastwise.arrays import Floats
from leastwise.solvers.lasso import LassoPath
from leastwise.solvers.least_squares import solve_least_squares
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.ridge import RidgePath
from leastwise.solvers.summary import Summary, summarise

LINEAR = "sklearn.linear_model."
_LASSO_TOL = 1e-8  # for both sides: each bounds the duality gap, relative to the target's size


def ols(setting: Setting) -> Iterator[Row]:
    for problem in _tall_problems(setting):
        ours = _solved(problem, lambda summary: solve_least_squares(summary).fits())
        for peer, library, target in (("scikit-learn", "sklearn", 5), ("oneDAL", "sklearnex", 1)):
            theirs = problem.estimator(f"{library}.linear_model.LinearRegression", copy_X=False)
            work = f"Solver: OLS, {problem.shape}"
            yield compared(work, target, ours, peer, theirs, partial(_predict_alike, problem, 1e-9))


def ridge(setting: Setting) -> Iterator[Row]:
    for problem, target in zip(_tall_problems(setting), (2, 1), strict=True):
        ours = _solved(problem, lambda summary: RidgePath(summary).solve(np.array([100.0])))
        theirs = problem.estimator(LINEAR + "Ridge", alpha=100, copy_X=False)
        work, check = f"Solver: ridge, {problem.shape}", partial(_predict_alike, problem, 1e-9)
        yield compared(work, target, ours, "scikit-learn", theirs, check)


def lasso(setting: Setting) -> Iterator[Row]:
    def solve(summary: Summary) -> LinearFits:
        positive = np.zeros(summary.width, np.bool_)
        return LassoPath(summary, 1.0, positive, 100_000).solve(np.array([0.01]), _LASSO_TOL)

    for problem, target in zip(_tall_problems(setting), (2, 1), strict=True):
        ours = _solved(problem, solve)
        theirs = problem.estimator(
            LINEAR + "Lasso", alpha=0.01, tol=_LASSO_TOL, precompute=True, copy_X=False
        )
        work, check = f"Solver: lasso, {problem.shape}", partial(_predict_alike, problem, 1e-4)
        yield compared(work, target, ours, "scikit-learn", theirs, check)


def by_cv(algorithm: str, setting: Setting) -> Iterator[Row]:
    for problem in _tall_problems(setting):
        yield _cross_validated(algorithm, problem, (problem.X, problem.y), 10, tolerance=1e-3)


def wide_lasso(setting: Setting) -> Iterator[Row]:
    n = setting.rows(500)
    X, y = linear_data(3 * n, 10 * n, used=n // 25)
    # Folds differ, so the alphas do. With so few rows, that shows in the error on new ones.
    yield _cross_validated("lasso", Problem(setting, X[:n], y[:n]), (X[n:], y[n:]), 2, 0.1)


def linear_svr(setting: Setting) -> Iterator[Row]:
    problem, C, epsilon = _medium_problem(setting), 1.0, 0.1

    def objective(fit: Fit) -> float:
        beyond = np.abs(problem.y - fit.predict(problem.X)) - epsilon
        return float(np.dot(fit.weights, fit.weights) / 2 + C * np.maximum(beyond, 0).sum())

    ours = problem.leastwise(algorithm="svr", cv=0, kernel="linear", C=C, epsilon=epsilon)
    theirs = problem.estimator("sklearn.svm.LinearSVR", random_state=0, C=C, epsilon=epsilon)
    work = f"Fit: linear SVR, {problem.shape}"
    yield compared(work, 10, ours, "`LinearSVR`", theirs, _by("objective", objective, 0))


def huber(setting: Setting) -> Iterator[Row]:
    problem = _medium_problem(setting)
    problem.y[::20] += np.random.default_rng(1).normal(0, 20, len(problem.y[::20]))
    ours = problem.leastwise(algorithm="huber", cv=0)
    theirs = problem.estimator(LINEAR + "HuberRegressor", epsilon=1.345, alpha=0)
    check = partial(_predict_alike, problem, 0.02)  # the two estimate the scale differently
    yield compared(f"Fit: Huber, {problem.shape}", 2, ours, "`HuberRegressor`", theirs, check)


def descent(setting: Setting) -> Iterator[Row]:
    problem = _medium_problem(setting)
    ours = problem.leastwise(algorithm="gd", cv=0, method="stochastic")
    theirs = problem.estimator(LINEAR + "SGDRegressor", penalty=None, random_state=0)
    check = _by("RMSE", partial(_rmse, problem.X, problem.y), 0)
    work = f"Fit: stochastic descent, {problem.shape}"
    yield compared(work, 2, ours, "`SGDRegressor`", theirs, check)


def _cross_validated(
    algorithm: str, problem: Problem, test: tuple[Floats, Floats], target: float, tolerance: float
) -> Row:
    ours = problem.leastwise(algorithm=algorithm)
    l1_ratio = {"ridge": 0, "elastic_net": 0.5, "lasso": 1}[algorithm]
    if algorithm == "ridge":
        tuning = ours.model and ours.model.tuning
        assert tuning
        alphas = [trial.params["alpha"] for trial in tuning.candidates]
        rivals = {"`RidgeCV`": partial(problem.estimator, LINEAR + "RidgeCV", alphas=alphas)}
    else:
        name = "LassoCV" if l1_ratio == 1 else "ElasticNetCV"  # whose l1_ratio is 0.5 too
        serial = partial(problem.estimator, LINEAR + name, cv=5)
        rivals = {f"`{name}`, all cores": partial(serial, n_jobs=-1), f"`{name}`": serial}
    peer, theirs = fastest(rivals | {"`cv.glmnet`": partial(problem.cv_glmnet, l1_ratio)})
    work = f"Fit: {algorithm.replace('_', ' ')} by CV, {problem.shape}"
    return compared(work, target, ours, peer, theirs, _by("RMSE", partial(_rmse, *test), tolerance))


def _tall_problems(setting: Setting) -> Iterator[Problem]:
    for n, p in ((1_000_000, 20), (200_000, 200)):
        yield Problem(setting, *linear_data(setting.rows(n), p))


def _medium_problem(setting: Setting) -> Problem:
    return Problem(setting, *linear_data(setting.rows(200_000), 20))


def _solved(problem: Problem, solve: Callable[[Summary], LinearFits]) -> Fit:
    X, y = problem.X, problem.y
    weights, strata = np.ones(len(y)), np.zeros((len(y), 1), np.int32)
    seconds, fits = best_of(
        lambda: solve(summarise(X, y, weights, strata, (1,), factored=False)),
        problem.setting.budget,
    )
    return Fit(seconds, fits.intercepts[0], fits.slopes[0])


def _predict_alike(problem: Problem, tolerance: float, ours: Fit, theirs: Fit) -> Agreement:
    return same_predictions(ours.predict(problem.X), theirs.predict(problem.X), tolerance)


def _by(
    name: str, loss: Callable[[Fit], float], tolerance: float
) -> Callable[[Fit, Fit], Agreement]:
    return lambda ours, theirs: no_worse(name, loss(ours), loss(theirs), tolerance)


def _rmse(X: Floats, y: Floats, fit: Fit) -> float:
    return float(np.sqrt(np.mean((y - fit.predict(X)) ** 2)))
