"""Models of every shape that a report must cope with."""

from functools import cache
from pathlib import Path

import numpy as np

from leastwise.algorithms.registry import FitOptions
from leastwise.data.context import RunContext
from leastwise.fitting.fit import fit
from leastwise.tables.array_tables import table_from_arrays
from leastwise.tables.limits import Limits
from leastwise.tables.options import ReadOptions
from leastwise.tables.read import read_table

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
HOSTILE = ["<script>alert(1)</script>", "$x^{$", '"it\'s" & </svg>', "房屋面积（平方米）"]

MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "June", "July", "Aug", "Sept", "Oct", "Nov", "Dec"]

_random = np.random.default_rng(0)
x = _random.uniform(1, 10, 200)
noise = _random.normal(size=200)
WAVE = {"x": x, "y": 3 * np.sin(x) + x + 0.6 * noise}
_days = np.datetime64("2021-03-01") + np.arange(200) * 5
_many = _random.normal(size=5000)
_daily = np.datetime64("2021-01-04") + np.arange(1100)  # from a Monday
_is_christmas = np.char.endswith(_daily.astype(str), "12-25")
SHOP = {
    "day": _daily.astype(str).tolist(),
    "y": 300
    + 70 * (np.arange(1100) % 7 == 5)
    - 200 * _is_christmas
    + 3 * _many[:1100]
    + np.arange(1100) / 50
    + 30 * np.sin(np.arange(1100) / 58.1),
}

# name: (columns, or None for the penguins; options)
CASES = {
    "ols": (None, {"missing": "drop", "exclude": ["year"], "test_size": 0.2}),
    "gd": (None, {"algorithm": "gd", "cv": 0}),
    "ridge": (None, {"algorithm": "ridge"}),
    "lasso": (None, {"algorithm": "lasso"}),
    "elastic_net": (None, {"algorithm": "elastic_net", "interactions": ["sex:species"]}),
    "huber": (None, {"algorithm": "huber", "weights": "year"}),
    "svr": (WAVE, {"algorithm": "svr", "epsilon": 0.7, "C": "auto", "gamma": "auto"}),
    "svr_penguins": (None, {"algorithm": "svr", "epsilon": 200}),
    "auto": (WAVE, {"algorithm": "auto"}),
    "degree": (WAVE, {"degree": "auto"}),
    "logged": ({"x": x, "y": 90 * x**2 * np.exp(noise / 4)}, {"log": ["x", "y"]}),
    "dates": ({"day": _days.astype(str).tolist(), "y": np.arange(200) / 20 + noise}, {}),
    "date_target": (
        {"x": x, "y": (_days[0] + (40 * x + 9 * noise).astype(int)).astype(str).tolist()},
        {},
    ),
    "quantile": (WAVE, {"algorithm": "quantile", "quantile": 0.9, "cv": 5}),
    "poisson": (
        {
            "x": x,
            "days": 1 + noise**2,
            "y": np.random.default_rng(1).poisson(x / 5 * (1 + noise**2)),
        },
        {"algorithm": "poisson", "exposure": "days"},
    ),
    "prices": (
        {"面积": x, "价格(万元)": 1e5 * np.exp(x / 3 + noise / 2)},
        {"target": "价格(万元)", "algorithm": "ridge"},
    ),
    "gam": (None, {"algorithm": "gam", "interactions": ["sex:species", "bill_depth_mm:species"]}),
    "shop": (SHOP, {"algorithm": "gam"}),
    "calendar": (SHOP, {"calendar": ["day"]}),
    "groups": (None, {"by": "species", "features": ["flipper_length_mm", "sex"]}),
    "categories": (None, {"features": ["species", "sex"]}),
    "levels": ({"shop": [f"s{i % 1500}" for i in range(5000)], "x": _many, "y": _many**3}, {}),
    "wide": (
        {f"c{i}": _random.normal(size=40) for i in range(300)} | {"y": noise[:40]},
        {"algorithm": "ridge"},
    ),
    "exact": ({"x": x, "y": 2 * x + 1}, {}),
    "constant": ({"x": x, "c": np.ones(200), "y": np.full(200, 7.0)}, {}),
    "three_rows": ({"x": [1, 2, 3], "y": [1, 3, 2]}, {}),
    "huge": ({"x": 1e15 + 1000 * x, "y": 1e100 * (x + noise)}, {}),
    "unchecked": (WAVE, {"diagnostics": False}),
    "hostile": (
        {
            HOSTILE[0]: x,
            HOSTILE[1]: noise,
            HOSTILE[3]: [HOSTILE[i % 4] for i in range(200)],
            "long " * 100 + "name": x**3,
            HOSTILE[2]: WAVE["y"],
        },
        {"target": HOSTILE[2], "name": HOSTILE[0], "algorithm": "ridge"},
    ),
}


@cache
def model_of(case):
    columns, options = CASES[case]
    if columns is None:
        table = read_table(PENGUINS.read_bytes(), "csv", ReadOptions(), Limits(10**6, 10**6))
    else:
        table = table_from_arrays(columns)
    target = "body_mass_g" if columns is None else "y"
    return fit(table, FitOptions(**{"target": target} | options), RunContext())
