"""A comparison, whether its answers agree, and the table of them in the docs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.timing import duration

START, END = "<!-- bench:start -->\n", "<!-- bench:end -->"
HEADER = [
    "| Name | Work | Leastwise | Peer | Peer's figure | Ratio | Target | Met | Answers |",
    "|---|---|--:|---|--:|--:|--:|---|---|",
]
_UNITS: dict[str, Callable[[float], str]] = {
    "seconds": duration,
    "rate": "{:,.0f}/s".format,
    "bytes": lambda size: f"{size / 2**20:,.0f} MB",
}


class Agreement(NamedTuple):
    holds: bool
    evidence: str


def same_predictions(ours: ArrayLike, theirs: ArrayLike, tolerance: float) -> Agreement:
    gap = np.abs(np.ravel(ours) - np.ravel(theirs)).max() / (np.std(np.ravel(theirs)) or 1)
    return Agreement(bool(gap <= tolerance), f"within {gap:.0e} SD")


def no_worse(loss: str, ours: float, theirs: float, tolerance: float) -> Agreement:
    excess = (ours - theirs) / abs(theirs)
    side = "worse" if excess > 0 else "better"
    return Agreement(excess <= tolerance, f"{loss} {abs(excess):.0e} {side}")


@dataclass(frozen=True)
class Row:
    work: str
    target: float
    peer: str
    ours: float | None = None
    theirs: float | None = None  # none, if the row was skipped
    agreement: Agreement | None = None
    unit: Literal["seconds", "rate", "bytes"] = "seconds"
    is_ceiling: bool = False  # ours over theirs must stay under the target

    @property
    def disagrees(self) -> bool:
        return self.agreement is not None and not self.agreement.holds

    def line(self, name: str) -> str:
        ratio, met, evidence = "", "skipped", self.agreement.evidence if self.agreement else ""
        if self.ours is not None and self.theirs is not None:
            times = self.ours / self.theirs
            times = times if self.unit == "rate" or self.is_ceiling else 1 / times
            reached = times < self.target if self.is_ceiling else times >= self.target
            ratio, met = f"{times:.3g}×", "yes" if reached and not self.disagrees else "**no**"
        ours, theirs = (_UNITS[self.unit](x) if x else "" for x in (self.ours, self.theirs))
        target = "under " * self.is_ceiling + f"{self.target:g}×"
        answers = "**differ:** " * self.disagrees + evidence
        cells = [f"`{name}`", self.work, ours, self.peer, theirs, ratio, target, met, answers]
        return f"| {' | '.join(cells)} |"


def update_page(page: Path, order: list[str], new: dict[str, list[str]], footer: str) -> None:
    """Put the `new` lines in the page's table, and keep those of every other name."""
    before, _, rest = page.read_text().partition(START)
    old, _, after = rest.partition(END)
    lines = [*HEADER]
    for name in order:
        lines += new.get(name) or [k for k in old.splitlines() if k.startswith(f"| `{name}` |")]
    page.write_text("\n".join([before + START, *lines, "", footer, "", END + after]))
