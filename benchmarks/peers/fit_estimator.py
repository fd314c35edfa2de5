"""Runs in a peer's environment: times the estimator in FOLDER/job.json on the arrays beside it."""

import json
import pkgutil
import sys
from pathlib import Path

import joblib
import numpy as np
import sklearn

from benchmarks.timing import best_of


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    X, y = np.asarray(np.load(folder / "X.npy"), order=job["order"]), np.load(folder / "y.npy")
    sklearn.set_config(assume_finite=True)
    estimator = pkgutil.resolve_name(job["estimator"])
    seconds, model = best_of(lambda: estimator(**job["params"]).fit(X, y), job["budget"])
    found = {"seconds": seconds, "intercept": np.ravel(model.intercept_)[0]}
    if hasattr(model, "support_"):
        found |= {"support": model.support_, "weights": np.ravel(model.dual_coef_)}
    else:
        found["weights"] = np.ravel(model.coef_)
    if job["predicts"]:
        seconds, predictions = best_of(lambda: model.predict(X), job["budget"])
        found |= {"predict_seconds": seconds, "predictions": predictions}
    if job["model_file"]:
        joblib.dump(model, job["model_file"])
    print(json.dumps({name: np.asarray(value).tolist() for name, value in found.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
