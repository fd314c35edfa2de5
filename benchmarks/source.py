"""Fits Parquet files larger than the memory that the fit uses, and times each pass over them.

python -m benchmarks.source FOLDER [MILLIONS_OF_ROWS]    (the files take 170 MB a million rows)
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

ROWS_A_FILE, COLUMNS = 500_000, 20
TRUTH = np.linspace(-1, 1, COLUMNS)


def write_files(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        if not (path := folder / f"{number // 10:03}-{number % 10}.parquet").exists():
            rng = np.random.default_rng(number)
            X = rng.normal(size=(COLUMNS, ROWS_A_FILE))
            columns = {f"x{place}": column for place, column in enumerate(X)}
            frame = pl.DataFrame(columns | {"y": TRUTH @ X + rng.normal(size=ROWS_A_FILE)})
            frame.write_parquet(path)


def just_read(folder, pattern):
    start = time.perf_counter()
    for path in sorted(folder.glob(pattern)):
        pl.read_parquet(path)
    return time.perf_counter() - start


def fit_source(folder, pattern):
    """The seconds that each pass and the whole fit take, its peak memory, and its worst error."""
    from leastwise.algorithms.registry import FitOptions
    from leastwise.cores import single_threaded_blas
    from leastwise.data import files
    from leastwise.data.context import RunContext
    from leastwise.fitting.fit import fit
    from leastwise.fitting.warm import warm_up

    passes, run = [], files.in_parallel

    def timed(work, items):
        start = time.perf_counter()
        yield from run(work, items)
        passes.append(time.perf_counter() - start)

    files.in_parallel = timed
    single_threaded_blas()
    warm_up()
    start = time.perf_counter()
    model = fit(None, FitOptions(source=pattern, target="y"), RunContext(source_root=folder))
    seconds = time.perf_counter() - start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    error = np.abs(np.array(list(model.coefficients.values())) - TRUTH).max()
    return model.n_rows, passes, seconds, megabytes, error


def alone(function, *arguments):
    """In a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main(folder, millions=50):
    folder = Path(folder)
    alone(write_files, folder, int(millions) * 10**6 // ROWS_A_FILE)
    print("| Rows | Reading alone | Each pass, over that | Whole fit | Peak memory | Worst error |")
    print("|---|---|---|---|---|---|")
    for pattern in ("*-0.parquet", "*.parquet"):
        reading = min(alone(just_read, folder, pattern) for _ in range(2))
        n_rows, passes, seconds, megabytes, error = alone(fit_source, folder, pattern)
        ratios = ", ".join(f"{one / reading:.1f}×" for one in passes)
        print(
            f"| {n_rows:,} | {reading:.2f} s | {ratios} | {seconds:.1f} s | {megabytes:.0f} MB "
            f"| {error:.0e} |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
