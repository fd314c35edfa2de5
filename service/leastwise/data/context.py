"""How whoever runs a fit or an evaluation watches it and bounds it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from leastwise.arrays import Progress, no_budget, no_progress


@dataclass(frozen=True)
class RunContext:
    progress: Progress = no_progress  # called from any thread
    # Told the estimated peak, in bytes, before it is allocated. Each call replaces the last.
    # It may wait for room, or raise.
    reserve_memory: Callable[[int], None] = no_budget
    max_terms: int = 20_000
    max_cells: int = 500_000_000
    source_root: Path | None = None
    dask_scheduler: str | None = None

    def during(self, start: float, end: float) -> "RunContext":
        return replace(self, progress=stretch(self.progress, start, end))


def stretch(progress: Progress, start: float, end: float) -> Progress:
    """For a step that makes up this stretch of the work."""
    return lambda share: progress(start + (end - start) * share)
