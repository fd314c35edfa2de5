"""How often a forecast's 90% interval holds, on R's yearly, quarterly and monthly series.

python -m benchmarks.forecasts
"""

import json
import sys

import numpy as np

from benchmarks.peers.environments import python_of
from benchmarks.peers.processes import output_of
from tests.in_process import fit, prediction

CUTS = [(0.5, 0.6), (0.6, 0.8), (0.7, 0.85), (0.85, 1)]  # where training and the forecast end
FITS = {
    "`gam`": {"algorithm": "gam"},
    "`ols` with `calendar`": {"calendar": ["month"]},
    "The same with `cv_strategy=shuffle`": {"calendar": ["month"], "cv_strategy": "shuffle"},
}


def all_series():
    python = python_of("learners") or sys.exit("The series could not be installed.")
    printed = output_of([python, "-m", "benchmarks.peers.monthly_series"])
    for months, values in json.loads(printed.splitlines()[-1]):
        yield np.array(months, "M8[M]").astype("M8[D]"), np.array(values)


def coverage(months, values, cut, options):
    start, end = (int(share * len(values)) for share in cut)
    model = fit({"month": months[:start]}, values[:start], **options)
    reply, actual = prediction(model, {"month": months[start:end]}, interval=0.9), values[start:end]
    return np.mean((reply.lower <= actual) & (actual <= reply.upper))


if __name__ == "__main__":
    series = list(all_series())
    print(f"{len(series)} series\n\n| Model | Mean coverage | Forecasts under 75% |\n|---|---|---|")
    for label, options in FITS.items():
        shares = np.array([coverage(*one, cut, options) for one in series for cut in CUTS])
        print(f"| {label} | {shares.mean():.0%} | {np.mean(shares < 0.75):.0%} |", flush=True)
