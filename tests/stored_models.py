"""Stores one model of each kind, with its predictions, as fixtures for the current format."""

from pathlib import Path

import numpy as np
import orjson

from leastwise.model.migrations import FORMAT_VERSION
from leastwise.model.model import to_json
from tests.in_process import fit, mixed, prediction, take

FOLDER = Path(__file__).parent / "data/stored"
KINDS = {
    "ols": {"features": ["a", "b", "town", "day"], "degree": 2, "interactions": ["a:town"]},
    "ols-robust": {"covariance": "newey_west"},
    "ols-many-levels": {"features": ["a", "shop"]},
    "ols-logged-gaps": {"features": ["b", "gappy", "kind"], "log": ["b", "y"], "test_size": 0.2},
    "gd": {"algorithm": "gd", "fit_intercept": False},
    "gd-stochastic": {"algorithm": "gd", "method": "stochastic", "max_iter": 20},
    "ridge-pca": {"algorithm": "ridge", "pca": 3},
    "lasso": {"algorithm": "lasso", "positive": True},
    "elastic-net": {"algorithm": "elastic_net", "alpha": 0.05},
    "huber": {"algorithm": "huber"},
    "svr-rbf": {"algorithm": "svr", "pca": 2},
    "svr-poly": {"algorithm": "svr", "kernel": "poly"},
    "svr-linear": {"algorithm": "svr", "kernel": "linear"},
    "svr-landmarks": {"algorithm": "svr", "landmarks": 20},
    "auto": {"algorithm": "auto"},
    "ridge-two-absorbed": {"algorithm": "ridge", "features": ["a", "shop", "item"]},
    "ols-splines": {"features": ["a", "day"], "smooth": ["a"], "calendar": ["day"]},
    "ols-clustered": {"cluster": "kind_of_shop", "reference": ["town:t001"]},
    "ols-weighted": {"features": ["a", "town"], "weights": "b"},
    "ols-forecast": {"features": ["a", "week"]},
    "quantile": {"algorithm": "quantile", "quantile": 0.8},
    "poisson": {"algorithm": "poisson", "features": ["a", "town"], "exposure": "b"},
    "gam": {
        "algorithm": "gam",
        "features": ["a", "gappy", "town", "day"],
        "interactions": ["a:town"],
    },
    "gam-remainder": {"algorithm": "gam", "remainder": True},
    "by": {"features": ["a", "b"], "by": "town"},
    "by-ridge": {"algorithm": "ridge", "features": ["a", "b"], "by": "town"},
    "by-gam": {"algorithm": "gam", "features": ["a", "b"], "by": "town"},
}


def main():
    folder = FOLDER / f"v{FORMAT_VERSION}"
    folder.mkdir(parents=True)  # fails if it is there: released fixtures never change
    data, y = mixed(0, n=250)
    row = np.arange(len(y))
    data |= {
        "day": np.datetime_as_string(np.datetime64("2026-01-01") + row * 37 % 130),
        "shop": np.char.mod("shop %d", row % 102),
        "item": np.char.mod("item %d", row * 7 // 5 % 103),
        "kind_of_shop": row % 17,
        "week": np.datetime_as_string(np.datetime64("2026-01-01") + 7 * row),
        "gappy": np.where(row % 4, np.sin(row), np.nan),
        "kind": np.array(["x", "y", None])[row % 3],
    }
    rows = take(data, slice(4))
    replies = {}
    for kind, options in KINDS.items():
        options = {"features": ["a", "b", "town"], "cv": 3} | options
        weights = data[options.pop("weights")] if "weights" in options else None
        model = fit(data, y, weights, name=kind, **options)
        (folder / f"{kind}.json").write_bytes(model.to_json())
        reply = prediction(model, rows, interval=0.8)
        replies[kind] = {"predictions": reply.predictions, "upper": reply.upper}
    sent = {name: values.tolist() for name, values in rows.items()}
    expected = orjson.loads(to_json({"data": sent, "replies": replies}))
    folder.with_suffix(".json").write_bytes(orjson.dumps(expected, option=orjson.OPT_INDENT_2))


if __name__ == "__main__":
    main()
