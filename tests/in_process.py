"""Fits and predictions in process, on tables given as a matrix or as a dict of columns."""

import numpy as np

from leastwise.algorithms.registry import FitOptions
from leastwise.data.context import RunContext
from leastwise.fitting import fit as fitting
from leastwise.model import evaluate as evaluating
from leastwise.model import predict as predicting
from leastwise.model.options import EvaluateOptions, PredictOptions
from leastwise.tables.array_tables import MatrixTable, table_from_arrays


def table_of(data, **extras):
    extras = {name: values for name, values in extras.items() if values is not None}
    if isinstance(data, dict):
        return table_from_arrays(data | extras)
    return MatrixTable(np.asarray(data, float), extras=extras)


def fit(data, y, weights=None, context=None, **options):
    named = {} if weights is None else {"weights": "w"}
    options = FitOptions(target="y", **named, **options)
    return fitting.fit(table_of(data, y=y, w=weights), options, context or RunContext())


def prediction(model, data, **options):
    return predicting.predict(model, table_of(data), PredictOptions(model_id="", **options))


def predict(model, data, **options):
    return prediction(model, data, **options).predictions


def evaluate(model, data, y, weights=None, **options):
    options = EvaluateOptions(model_id="", weights=None if weights is None else "w", **options)
    return evaluating.evaluate(model, table_of(data, y=y, w=weights), options, RunContext())


def slopes(model):
    return np.array(list(model.coefficients.values()))


def warnings_of(reply):
    return {warning.code for warning in reply.warnings}


def findings_of(model):
    return {finding.code: finding for finding in model.diagnostics.findings}


def take(data, rows):
    return {name: np.asarray(values)[rows] for name, values in data.items()}


def correlated(seed, n=200, p=4):
    """Correlated columns in unlike units, and a noisy linear target."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    y = 5 + Z @ (rng.normal(size=p) * (np.arange(p) % 3 != 2)) + rng.normal(size=n)
    return Z * 10.0 ** rng.integers(-2, 3, p) + rng.normal(size=p), y


def mixed(seed, n=240, levels=3):
    """Two numeric columns and a category."""
    rng = np.random.default_rng(seed)
    a, b, code = rng.normal(size=n), rng.uniform(1, 5, n), rng.integers(levels, size=n)
    y = 20 + 2 * a - b + rng.normal(size=levels)[code] * 2 + rng.normal(size=n)
    return {"a": a + code / levels, "b": b, "town": np.char.mod("t%03d", code)}, y


def panel(seed, n_firms=40, n_years=8):
    """Firms over years. Within a firm, both `x` and the noise wander; the slope of `x` is 0.5."""
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(n_firms * n_years), n_years)
    x, noise = rng.normal(size=(2, n_firms, n_years)).cumsum(axis=2).reshape(2, -1)
    data = {"x": x, "firm": np.char.mod("f%03d", firm), "year": np.char.mod("y%d", year)}
    return data, 0.5 * x + rng.normal(size=n_firms)[firm] + year / 4 + noise


def standards(seed, concentrations=(1, 2, 5, 10, 50, 100, 500, 1000) * 3):
    """A calibration whose noise is 4% of the signal, and the weights that say so."""
    conc = np.array(concentrations, float)
    noise = 0.04 * np.random.default_rng(seed).normal(size=len(conc))
    return {"conc": conc}, 0.02 + 0.5 * conc * (1 + noise), conc**-2


def claims(seed, n=900, n_plans=3, rate=1.0, spread=0.0):
    """Counts over an exposure of `years`. A `spread` in the rows' own rates overdisperses them."""
    rng = np.random.default_rng(seed)
    age, plan, years = rng.uniform(20, 70, n), rng.integers(n_plans, size=n), rng.uniform(1, 5, n)
    rates = rate * np.exp(age / 40 - 2 + np.sin(plan) / 2 + spread * rng.normal(size=n))
    data = {"age": age, "years": years, "plan": np.char.mod("p%03d", plan)}
    return data, rng.poisson(rates * years).astype(float)


def shops(seed, n_shops=5, n_rows=40):
    """Shops in random order, each with its own slopes and noise. The target is above zero."""
    rng = np.random.default_rng(seed)
    shop = rng.permutation(n_shops * n_rows) % n_shops
    a, b, day = (
        rng.normal(shop / n_shops),
        rng.uniform(1, 5, len(shop)),
        rng.integers(3, size=len(shop)),
    )
    slopes, sds = rng.normal(size=(3, n_shops)), rng.uniform(0.5, 2, n_shops)
    y = 50 + (3 * slopes[:, shop] * [a, b, day]).sum(axis=0) + rng.normal(0, sds[shop])
    days = np.array(["mon", "tue", "wed"])[day]
    return {"a": a, "shop": np.char.mod("s%03d", shop).astype("U8"), "b": b, "day": days}, np.abs(y)
