import subprocess
import sys
from pathlib import Path

AFTER_WARMING = """
import gc
import numpy as np
import psutil
from numba.core.registry import CPUDispatcher
from leastwise.fitting.warm import warm_up
from tests.in_process import correlated, evaluate, fit, mixed, prediction
from tests.algorithms.test_properties import ALGORITHMS

def signatures():
    kernels = [item for item in gc.get_objects() if isinstance(item, CPUDispatcher)]
    return {(kernel.__name__, str(types)) for kernel in kernels for types in kernel.signatures}

threads = psutil.Process().num_threads()
warm_up()
assert psutil.Process().num_threads() == threads, "polars or a pool ran: forks would hang"
warm = signatures()
X, y = correlated(0, 20, 30)
X.flags.writeable = False
tables = [(X[:, :2], y, None), (X[:, :9], y, None), (*mixed(0, 900, 150), np.arange(900) % 3)]
for data, y, weights in tables:
    for options, _ in ALGORITHMS.values():
        model = fit(data, y, weights, test_size=0.2, log=["y"] * bool(y.min() > 0), **options)
        prediction(model, data, interval=0.5, unseen="average")
        evaluate(model, data, y, unseen="average")
fit(X, correlated(0, 20)[1], algorithm="lasso")
data, y = mixed(0, 3000, 700)
data |= {name: np.roll(data["town"], step) for step, name in enumerate(["shop", "day"], 1)}
for options in ({}, {"algorithm": "ridge", "alpha": 1}):
    prediction(fit(data, y, cv=2, **options), data, interval=0.5, explain=True)
data, y = mixed(0, 300)
data["shop"] = np.arange(300) % 4
for options in ({}, {"algorithm": "lasso"}, {"algorithm": "huber"}):
    for columns in (data, {"town": data["town"], "shop": data["shop"]}):
        prediction(fit(columns, y, by="shop", **options), columns, interval=0.5, explain=True)
for options in ({"cluster": "shop"}, {"algorithm": "poisson", "exposure": "b"}):
    model = fit(data, y, cv=2, **options)
    prediction(model, data | {"y": y}, interval=0.5, solve_for="a", on_error="null")
print(sorted(signatures() - warm))
"""


def test_no_fit_compiles_anything_after_the_warm_up():
    root = Path(__file__).parents[2]
    printed = subprocess.check_output([sys.executable, "-c", AFTER_WARMING], cwd=root, text=True)
    assert printed.strip() == "[]"
