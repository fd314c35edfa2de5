"""The fourth step: settle what was left to cross-validation.

The algorithm is chosen among contenders, and the degree among a few. Each algorithm's `search`
settles its own options.
"""

from dataclasses import replace

from leastwise.algorithms.algorithm import Algorithm, Approach, Candidate
from leastwise.algorithms.auto import Auto
from leastwise.arrays import Progress
from leastwise.data.context import stretch
from leastwise.errors import Invalid, Notice, TooLarge
from leastwise.fitting.summarise import Summariser
from leastwise.model.model import Contender
from leastwise.training.scores import simplest_of

_LUCK, _LEAST_GAIN, _MOST_GAIN = 8, 0.008, 0.15  # rows, and shares of the best loss
_HIGHEST_DEGREE = 10
_MOST_TERMS, _MOST_WORK = 1500, 2e11  # for a degree to be tried; work is rows × terms²


def select(summariser: Summariser, approach: Approach, progress: Progress) -> Candidate:
    if isinstance(approach, Auto):
        return _choose_algorithm(summariser, approach, progress)
    assert isinstance(approach, Algorithm)
    if approach.degree == "auto":
        return _choose_degree(summariser, approach, progress)
    return summariser.search(approach, progress)


def _simplest(candidates: list[Candidate]) -> int:
    return simplest_of([candidate.score for candidate in candidates], candidates[0].rounding)


def _choose_degree(summariser: Summariser, algorithm: Algorithm, progress: Progress) -> Candidate:
    """Rise until three degrees running bring no gain: an odd curve gains nothing from a square."""
    candidates: list[Candidate] = []
    notices: list[Notice] = []
    plan, count = summariser.plan, summariser.plan.stats.count
    for degree in range(1, _HIGHEST_DEGREE + 1 if plan.schema.numbers else 2):
        trial = algorithm.changed(degree=degree)
        width = plan.layout(trial).width
        if candidates and width >= count * (5 if algorithm.is_penalised else 0.8):
            break
        if candidates and (width > _MOST_TERMS or count * width**2 > _MOST_WORK):
            message = f"Degree {degree} was not tried, as its {width:,} terms would take too long."
            notices.append(Notice(code="not_tried", message=message))
            break
        try:
            share = stretch(progress, (degree - 1) / (degree + 1), degree / (degree + 2))
            candidates.append(select(summariser, trial, share))
        except (Invalid, TooLarge) as error:
            if not candidates:
                raise
            notices.append(Notice(code="not_tried", message=f"Degree {degree} failed. {error}"))
            break
        chosen = _simplest(candidates)
        if degree - chosen > (3 if width < 100 else 2):
            break
    trials = [
        candidate.trial({"degree": degree, **candidate.tuned})
        for degree, candidate in enumerate(candidates, 1)
    ]
    winner, own_degree = candidates[chosen], {"degree": chosen + 1}
    trials += [t.model_copy(update={"params": own_degree | t.params}) for t in winner.trials]
    tuned = own_degree | winner.tuned
    return replace(winner, tuned=tuned, trials=trials, notices=winner.notices + notices)


def _choose_algorithm(summariser: Summariser, auto: Auto, progress: Progress) -> Candidate:
    contenders, notices = auto.contenders(summariser.plan.stats.count, summariser.plan.layout)
    candidates: list[Candidate] = []
    for place, contender in enumerate(contenders):
        share = stretch(progress, place / len(contenders), (place + 1) / len(contenders))
        try:
            candidate = select(summariser, contender, share)
        except (Invalid, TooLarge) as error:
            if not candidates:
                raise
            notices.append(Notice(code="not_tried", message=f"{contender.key}: {error}"))
            continue
        # A search of degrees that ends at 1 has found a straight model that is listed already.
        if contender.degree == auto.degree or candidate.tuned.get("degree") != 1:
            candidates += [*candidate.simpler, candidate]
    # Contenders meet the same rows, so most of their standard errors is shared and says nothing of
    # which is better. One that is less simple must gain what a few more terms would by luck.
    n_held_out = sum(fold.held_out_summary.count for fold in candidates[0].folds)
    gain = min(max(_LUCK / n_held_out, _LEAST_GAIN), _MOST_GAIN)
    scores = [candidate.score for candidate in candidates]
    winner = candidates[simplest_of(scores, candidates[0].rounding, gain)]
    leaderboard = [
        Contender(algorithm=candidate.algorithm.key, **dict(candidate.trial(candidate.tuned)))
        for candidate in sorted(candidates, key=lambda candidate: candidate.score.mean)
    ]
    return replace(winner, leaderboard=leaderboard, notices=winner.notices + notices)
