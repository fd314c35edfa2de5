"""What every benchmark of a run shares: its scale, its data and its machine."""

import os
import platform
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_info

from leastwise.arrays import Floats
from leastwise.cores import core_count

ROOT = Path(__file__).parents[1]

_BLAS_OVERRIDES = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}


@dataclass(frozen=True)
class Setting:
    folder: Path  # for scratch files
    quick: bool
    california: Path | None

    @property
    def budget(self) -> float:
        """The seconds after which a timing is not repeated."""
        return 0.2 if self.quick else 3

    def rows(self, count: int) -> int:
        return max(count // 20, 100) if self.quick else count


def standardized(values: Floats) -> Floats:
    return np.asarray((values - values.mean(axis=0)) / values.std(axis=0))


def linear_data(n: int, p: int, used: int | None = None) -> tuple[Floats, Floats]:
    """Standardised columns with correlation 0.2, of which the first `used` (or half) matter."""
    random, used = np.random.default_rng(0), used or p // 2
    X = standardized(random.normal(size=(n, p)) + random.normal(0, 0.5, (n, 1)))
    return X, X[:, :used] @ random.normal(size=used) + random.normal(3, 1, n)


def shape_of(X: Floats) -> str:
    return "{:,} × {:,}".format(*X.shape)


def use_native_blas() -> None:
    """Start again without the variables that hold OpenBLAS to an older processor's code."""
    if _BLAS_OVERRIDES & set(os.environ):
        kept = {name: value for name, value in os.environ.items() if name not in _BLAS_OVERRIDES}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], kept)


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    kernels = {pool["architecture"] for pool in threadpool_info() if pool.get("architecture")}
    return (
        f"{named[1] if named else platform.machine()}, {core_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}"
        + "".join(f", OpenBLAS's {name} kernels" for name in sorted(kernels))
    )
