"""Times Leastwise beside its peers, and writes the table in docs/performance.md.

    python -m benchmarks.run [--quick] [--california FILE] [NAME ...]

Fails if any answers differ. A missed target is only reported.
"""

import argparse
import gc
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks import kernel_svr, serving, solving, whole_fits
from benchmarks.groups import many_groups
from benchmarks.long_svr import long_svr
from benchmarks.peers.environments import versions
from benchmarks.prediction_rates import prediction_rates
from benchmarks.results import HEADER, Row, update_page
from benchmarks.setting import ROOT, Setting, hardware, use_native_blas
from leastwise.cores import single_threaded_blas
from leastwise.fitting.warm import warm_up

PAGE = ROOT / "docs" / "performance.md"
BENCHMARKS: dict[str, Callable[[Setting], Iterator[Row]]] = {
    "predict-1": serving.one_row,
    "predict-1000": serving.many_rows,
    "record": serving.record,
    "predict-models": prediction_rates,
    "fit": serving.fit_route,
    "fit-csv": lambda setting: whole_fits.csv(setting).rows(setting),
    "fit-lasso": lambda setting: whole_fits.lasso(setting).rows(setting),
    "fit-small-categories": lambda setting: whole_fits.small_categories(setting).rows(setting),
    "fit-large-categories": lambda setting: whole_fits.large_categories(setting).rows(setting),
    "fit-groups": many_groups,
    "ols": solving.ols,
    "ridge": solving.ridge,
    "lasso": solving.lasso,
    "ridge-cv": partial(solving.by_cv, "ridge"),
    "lasso-cv": partial(solving.by_cv, "lasso"),
    "elastic-net-cv": partial(solving.by_cv, "elastic_net"),
    "wide-lasso-cv": solving.wide_lasso,
    "svr": kernel_svr.friedman,
    "svr-california": kernel_svr.california,
    "long-svr": long_svr,
    "linear-svr": solving.linear_svr,
    "huber": solving.huber,
    "descent": solving.descent,
    "latency": serving.latency,
    "memory": serving.memory,
    "start": serving.start,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Time Leastwise beside its peers.")
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(BENCHMARKS)}")
    parser.add_argument("--quick", action="store_true", help="small sizes; leaves the docs alone")
    parser.add_argument(
        "--california",
        type=Path,
        default=os.environ.get("CALIFORNIA_HOUSING"),
        help="California housing as CSV, the target last among its numeric columns",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {', '.join(unknown)}; --help lists them")
    return arguments


def footer() -> str:
    ours = [f"{name} {version(name)}" for name in ("leastwise", "numpy", "numba", "polars")]
    software = ", ".join([f"Python {platform.python_version()}", *ours])
    return f"Last run on {date.today()}: {hardware()}.\n{software}.\n{', '.join(versions())}."


def main() -> None:
    arguments, differing = parse_arguments(), []
    use_native_blas()
    single_threaded_blas()
    warm_up()
    gc.freeze()  # as the service does once it is warm
    print(*HEADER, sep="\n")
    for name in arguments.names or BENCHMARKS:
        lines = []
        with tempfile.TemporaryDirectory() as folder:
            setting = Setting(Path(folder), arguments.quick, arguments.california)
            for row in BENCHMARKS[name](setting):
                lines.append(row.line(name))
                print(lines[-1], flush=True)
                differing += [row.work] * row.disagrees
        if not arguments.quick:
            update_page(PAGE, list(BENCHMARKS), {name: lines}, footer())
    print("\n" + footer())
    if differing:
        sys.exit(f"Answers differ in: {'; '.join(differing)}")


if __name__ == "__main__":
    main()
