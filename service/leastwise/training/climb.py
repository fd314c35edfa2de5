"""A search over several settings, for when each try is too costly for a full grid."""

from collections.abc import Callable

from leastwise.arrays import Progress
from leastwise.data.context import stretch
from leastwise.training.scores import Score

Steps = tuple[int, ...]  # how far each setting is from its default

_WORTH_A_STEP = 0.998


def climb(
    limits: list[tuple[int, int]], score: Callable[[Steps, Progress], Score], progress: Progress
) -> tuple[Steps, dict[Steps, Score]]:
    """Move one setting at a time until no step helps. Returns the best, and all that were tried."""
    scores: dict[Steps, Score] = {}

    def error(steps: Steps) -> float:
        if steps not in scores:
            done = len(scores)  # how many tries there will be is not known, so each counts for less
            share = stretch(progress, done / (done + 8), (done + 1) / (done + 9))
            scores[steps] = score(steps, share)
        return scores[steps].mean

    best, before = (0,) * len(limits), None
    while best != before:
        before = best
        for place, (lowest, highest) in enumerate(limits):
            for direction in (1, -1):
                while lowest <= best[place] + direction <= highest:
                    moved = (*best[:place], best[place] + direction, *best[place + 1 :])
                    if not error(moved) < _WORTH_A_STEP * error(best):
                        break
                    best = moved
    return best, scores
