"""Simulates drift's false alarms and its power: `python -m tests.drifting` prints both tables."""

import numpy as np
import polars as pl

from leastwise.model.drift import measure_drift
from leastwise.tables.cells.text_column import Spelling
from leastwise.tables.frame_table import FrameTable
from tests.in_process import fit

TOWNS, SHOPS = np.char.mod("town %d", np.arange(30)), np.char.mod("shop %d", np.arange(2000))
CHANGES = {
    "Stuck at its mean": ("normal", lambda x: np.zeros_like(x)),
    "Shifted by 0.5 SD": ("normal", lambda x: x + 0.5),
    "Twice the spread": ("normal", lambda x: 2 * x),
    "Other units": ("skewed", lambda x: x * 2.54),
    "10% gaps, where there were none": ("count", lambda x: np.where(_every(10, x), np.nan, x)),
    "Only gaps, where there were some": ("gappy", lambda x: x * np.nan),
    "20% new levels": ("town", lambda x: np.where(_every(5, x), "new", x)),
    "Half of 30 levels gone": ("town", lambda x: np.where(np.isin(x, TOWNS[::2]), _others(x), x)),
}


def _every(step, values):
    return np.arange(len(values)) % step == 0


def _others(values):
    return np.resize(TOWNS[1::2], len(values))


def rows(rng, n, spell=np.take):
    """Nine columns, of the kinds that most often break a test's assumptions."""
    return {
        "normal": rng.normal(size=n),
        "skewed": rng.lognormal(size=n),
        "heavy": rng.standard_cauchy(n),
        "count": rng.poisson(2, n).astype(float),
        "rare": (rng.random(n) < 0.03).astype(float),
        "gappy": np.where(rng.random(n) < 0.3, np.nan, rng.random(n)),
        "town": spell(TOWNS, rng.integers(len(TOWNS), size=n)),
        "style": spell(TOWNS, rng.choice(8, n, p=[0.01, 0.3, 0.01, 0.5, 0.02, 0.1, 0.01, 0.05])),
        "shop": spell(SHOPS, rng.zipf(1.3, n) % len(SHOPS)),  # many that training never saw
    }


def fitted(rng, n):
    data = rows(rng, n)
    return fit(data, rng.normal(size=n), features=list(data), cv=0, diagnostics=False)


def alarms(model, data):
    table = FrameTable(list(data), list(map(pl.Series, data.values())), Spelling())
    return {name for name, drift in measure_drift(model, table).items() if drift.drifted}


def false_alarms(n_trained, n_fresh, trials):
    """The share of trials, each with a new model and new rows, in which any column drifted."""
    rng, count = np.random.default_rng(0), 0
    for _ in range(trials):
        fresh = rows(rng, n_fresh, lambda labels, codes: pl.Series(labels).gather(codes))
        count += bool(alarms(fitted(rng, n_trained), fresh))
    return count / trials


def power(change, n_fresh, trials):
    rng, (column, apply), count = np.random.default_rng(0), CHANGES[change], 0
    for _ in range(trials):
        data = rows(rng, n_fresh)
        count += column in alarms(fitted(rng, 1000), data | {column: apply(data[column])})
    return count / trials


if __name__ == "__main__":
    for n_trained in (100, 10_000):
        for n_fresh, trials in ((100, 400), (1_000_000, 100)):
            rate = false_alarms(n_trained, n_fresh, trials)
            print(f"{n_trained:,} trained, {n_fresh:,} fresh: {rate:.1%} of {trials}", flush=True)
    for change in CHANGES:
        print(change, *(f"{power(change, n, 50):.0%} at {n}" for n in (100, 1000)), flush=True)
