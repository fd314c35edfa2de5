"""Held-out error and time of `gam` and `auto` beside LightGBM and EBM, for docs/gam.md.

    python -m benchmarks.quality [NAME ...]

The peers' results are kept in .bench/quality, since they take minutes and don't change.
"""

import json
import sys
import time
from datetime import date
from pathlib import Path

import numpy as np

from benchmarks.peers.environments import LEARNERS, python_of
from benchmarks.peers.processes import output_of
from benchmarks.quality_tables import TABLES, PublicTable
from benchmarks.results import END, START
from benchmarks.setting import ROOT, hardware, use_native_blas
from leastwise.algorithms.registry import FitOptions
from leastwise.cores import single_threaded_blas
from leastwise.data.context import RunContext
from leastwise.fitting.fit import fit
from leastwise.fitting.warm import warm_up
from leastwise.model.evaluate import evaluate
from leastwise.model.options import EvaluateOptions
from leastwise.tables.limits import Limits
from leastwise.tables.options import ReadOptions
from leastwise.tables.read import read_table
from leastwise.tables.table import Table

PAGE = ROOT / "docs" / "gam.md"
HEADER = [
    "| Table | Rows | `ols` | `gam` | `auto` | EBM | Seconds: `gam` | `auto` | LightGBM | EBM |",
    "|---|" + "--:|" * 9,
]


def prepared(table: PublicTable) -> Path:
    folder = ROOT / ".bench" / "quality" / f"{table.package}.{table.item}"
    if not (folder / "peers.json").exists():
        python = python_of("learners") or sys.exit("The peers could not be installed.")
        folder.mkdir(parents=True, exist_ok=True)
        output_of([python, "-m", "benchmarks.peers.fit_learners", table.name, folder])
    return folder


def read(file: Path) -> Table:
    return read_table(file.read_bytes(), "csv", ReadOptions(), Limits(10**9, 10**9))


def ours(folder: Path, target: str, algorithm: str) -> tuple[float, float]:
    """The test RMSE, and the CPU seconds from the CSV to a model with its folds and diagnostics."""
    start, options = time.process_time(), FitOptions(target=target, algorithm=algorithm)
    model = fit(read(folder / "train.csv"), options, RunContext())
    seconds, asked = time.process_time() - start, EvaluateOptions(model_id="", unseen="average")
    return evaluate(model, read(folder / "test.csv"), asked, RunContext()).metrics.rmse, seconds


def measured(table: PublicTable) -> tuple[int, np.ndarray]:
    """The training rows, then four errors over LightGBM's and four times, as in the header."""
    folder = prepared(table)
    peers = json.loads((folder / "peers.json").read_text())
    ols, gam, auto = (ours(folder, table.target, name) for name in ("ols", "gam", "auto"))
    trees, ebm = peers["tuned_lightgbm"], peers["ebm"]
    errors = [own[0] / trees[0] for own in (ols, gam, auto, ebm)]
    seconds = [own[1] for own in (gam, auto, trees, ebm)]
    return read(folder / "train.csv").n_rows, np.array(errors + seconds)


def line(label: str, rows: str, figures: np.ndarray) -> str:
    cells = [*(f"{error:.2f}" for error in figures[:4]), *(f"{s:.1f}" for s in figures[4:])]
    return f"| {' | '.join([label, rows, *cells])} |"


def main() -> None:
    use_native_blas()
    single_threaded_blas()
    warm_up()
    chosen = [table for table in TABLES if table.name in sys.argv[1:] or not sys.argv[1:]]
    lines = [*HEADER]
    print(*lines, sep="\n")
    for is_forecast, title in ((False, "Random splits"), (True, "Forecasts")):
        found = []
        for table in (table for table in chosen if table.is_forecast == is_forecast):
            n_rows, figures = measured(table)
            found.append(figures)
            lines.append(line(f"`{table.name}`" + " †" * table.is_new, f"{n_rows:,}", figures))
            print(lines[-1], flush=True)
        if found:
            errors, seconds = np.split(np.array(found), 2, axis=1)
            overall = np.append(np.exp(np.log(errors).mean(axis=0)), seconds.sum(axis=0))
            lines.append(line(f"**{title}: mean, total**", "", overall))
            print(lines[-1])
    if chosen == TABLES:
        peers = ", ".join(pin.replace("==", " ") for pin in LEARNERS[:2])
        before, _, rest = PAGE.read_text().partition(START)
        footer = f"Last run on {date.today()}: {hardware()}; {peers}."
        PAGE.write_text(
            "\n".join([before + START, *lines, "", footer, "", END]) + rest.partition(END)[2]
        )


if __name__ == "__main__":
    main()
