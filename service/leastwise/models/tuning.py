"""Settles what was left to cross-validation: alpha, SVR's settings, the degree, the algorithm."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from leastwise.errors import Invalid, Notice, TooLarge
from leastwise.fields import Params
from leastwise.models.algorithms import linear_solution, svr_settings
from leastwise.models.alpha_search import AlphaSearch, search_alpha
from leastwise.models.model import Contender, Trial
from leastwise.models.options import FitOptions
from leastwise.models.predictor import Predictor
from leastwise.models.study import Study
from leastwise.models.supervision import Supervision
from leastwise.models.training import Fold, Training
from leastwise.models.validation import Score, fit_folds, score_folds, simplest_of

_HIGHEST_DEGREE = 10
_MOST_TERMS, _MOST_WORK = 1500, 2e11  # for a degree to be tried; work is rows × terms²
_SEARCH_ROWS = 3000  # that SVR's settings are tuned on
_AUTO_SVR_ROWS = 10_000
_AUTO_ROW_CELLS = 50_000_000  # past this, `auto` leaves out what needs every row in memory
# SVR's settings move by factors of 4, this many times at most, down and up from their defaults.
_SVR_STEPS = {"gamma": (-4, 4), "C": (-3, 4), "epsilon": (-1, 2)}


@dataclass(frozen=True)
class Candidate:
    """Options with nothing left open, and how they did out of fold."""

    options: FitOptions
    training: Training
    folds: list[Fold]
    fold_predictors: list[Predictor]
    tuned: Params = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)
    alpha_search: AlphaSearch | None = None
    leaderboard: list[Contender] | None = None
    notices: list[Notice] = field(default_factory=list)

    @cached_property
    def score(self) -> Score:
        return score_folds(self.folds, self.fold_predictors)


def tune(study: Study, options: FitOptions, supervision: Supervision) -> Candidate:
    if options.algorithm == "auto":
        return _choose_algorithm(study, options, supervision)
    if options.degree == "auto":
        return _choose_degree(study, options, supervision)
    passing = 0.1 if options.needs_rows else 0.7
    training, folds = study.prepare(options, supervision.during(0, passing).progress)
    supervision = supervision.during(passing, 1)
    if options.tunes_alpha:
        return _choose_alpha(training, folds, options, supervision)
    if options.tunes:
        return _choose_svr_settings(training, folds, options, supervision)
    return Candidate(options, training, folds, fit_folds(folds, options, supervision.progress))


def _choose_alpha(
    training: Training, folds: list[Fold], options: FitOptions, supervision: Supervision
) -> Candidate:
    search = search_alpha(training, folds, options, supervision.progress)
    alphas = search.alphas.tolist()
    predictors = [
        fold.training.predictor(linear_solution(fold.training, fits).function)
        for fold, fits in zip(folds, search.fold_fits, strict=True)
    ]
    trials = [score.trial({"alpha": a}) for a, score in zip(alphas, search.scores, strict=True)]
    tuned: Params = {"alpha": alphas[search.chosen]}
    return Candidate(options.changed(**tuned), training, folds, predictors, tuned, trials, search)


def _choose_svr_settings(
    training: Training, folds: list[Fold], options: FitOptions, supervision: Supervision
) -> Candidate:
    """Climb from the defaults, one setting at a time, until no step helps."""
    names = [name for name in _SVR_STEPS if getattr(options, name) == "auto"]
    defaults = svr_settings(training, options, training.load_rows(None))
    rows = min(options.max_rows or _SEARCH_ROWS, _SEARCH_ROWS)
    scores: dict[tuple[int, ...], Score] = {}

    def settings(steps: tuple[int, ...]) -> Params:
        return {name: defaults[name] * 4.0**step for name, step in zip(names, steps, strict=True)}

    def error(steps: tuple[int, ...]) -> float:
        if steps not in scores:
            trial = options.changed(max_rows=rows, **settings(steps))
            done = len(scores)
            stage = supervision.during(0.7 * done / (done + 8), 0.7 * (done + 1) / (done + 9))
            scores[steps] = score_folds(folds, fit_folds(folds, trial, stage.progress), rows)
        return scores[steps].mse

    best, before = (0,) * len(names), None
    while best != before:
        before = best
        for place, name in enumerate(names):
            for direction in (1, -1):
                while _SVR_STEPS[name][0] <= best[place] + direction <= _SVR_STEPS[name][1]:
                    moved = (*best[:place], best[place] + direction, *best[place + 1 :])
                    if not error(moved) < 0.998 * error(best):
                        break
                    best = moved
    options = options.changed(**settings(best))
    predictors = fit_folds(folds, options, supervision.during(0.7, 1).progress)
    trials = [score.trial(settings(steps)) for steps, score in scores.items()]
    message = f"To save time, {', '.join(names)} came from a search on {rows:,} rows a fold."
    notices = [Notice(code="subsampled", message=message)] * (
        folds[-1].training.summary.count > rows
    )
    return Candidate(options, training, folds, predictors, settings(best), trials, notices=notices)


def _choose_degree(study: Study, options: FitOptions, supervision: Supervision) -> Candidate:
    """Rise until three degrees running bring no gain: an odd curve gains nothing from a square."""
    candidates: list[Candidate] = []
    notices: list[Notice] = []
    count = study.survey.count
    for degree in range(1, _HIGHEST_DEGREE + 1 if study.schema.numbers else 2):
        trial = options.changed(degree=degree)
        width = study.layout(trial).width
        if candidates and width >= count * (5 if options.is_penalised else 0.8):
            break
        if candidates and (width > _MOST_TERMS or count * width**2 > _MOST_WORK):
            message = f"Degree {degree} was not tried, as its {width:,} terms would take too long."
            notices.append(Notice(code="not_tried", message=message))
            break
        try:
            stage = supervision.during((degree - 1) / (degree + 1), degree / (degree + 2))
            candidates.append(tune(study, trial, stage))
        except (Invalid, TooLarge) as error:
            if not candidates:
                raise
            notices.append(Notice(code="not_tried", message=f"Degree {degree} failed. {error}"))
            break
        scores = [candidate.score for candidate in candidates]
        chosen = simplest_of(scores, candidates[0].training.response_sd)
        if degree - chosen > (3 if width < 100 else 2):
            break
    trials = [
        candidate.score.trial({"degree": degree, **candidate.tuned})
        for degree, candidate in enumerate(candidates, 1)
    ]
    winner, own_degree = candidates[chosen], {"degree": chosen + 1}
    trials += [t.model_copy(update={"params": own_degree | t.params}) for t in winner.trials]
    tuned = own_degree | winner.tuned
    return replace(winner, tuned=tuned, trials=trials, notices=winner.notices + notices)


def _contenders(study: Study, options: FitOptions) -> tuple[list[FitOptions], list[Notice]]:
    """From the simplest up. Gradient descent is not among them: its model is that of ols."""
    count, linear = study.survey.count, options.changed(degree=options.degree or 1)
    contenders = [
        linear.changed(algorithm=name) for name in ("ols", "ridge", "lasso", "elastic_net")
    ]
    curved = options.degree is None and study.schema.numbers
    contenders += [options.changed(algorithm="ridge", degree="auto")] if curved else []
    if count * study.layout(linear.changed(algorithm="huber")).width > _AUTO_ROW_CELLS:
        message = "huber and svr were not tried: they need every row in memory, and would be slow."
        return contenders, [Notice(code="not_tried", message=message)]
    contenders.insert(4, linear.changed(algorithm="huber"))
    svr = options.changed(algorithm="svr", degree=1 if linear.degree == "auto" else linear.degree)
    if not options.fit_intercept or study.layout(svr).width > _MOST_TERMS:
        why = (
            "it would be slow with so many terms"
            if options.fit_intercept
            else "it has an intercept"
        )
        return contenders, [Notice(code="not_tried", message=f"svr was not tried: {why}.")]
    if count <= _AUTO_SVR_ROWS:
        return [*contenders, svr], []
    message = f"svr was fitted on a subsample of {_AUTO_SVR_ROWS:,} rows; the others used them all."
    subsampled = svr.changed(max_rows=_AUTO_SVR_ROWS)
    return [*contenders, subsampled], [Notice(code="subsampled", message=message)]


def _choose_algorithm(study: Study, options: FitOptions, supervision: Supervision) -> Candidate:
    contenders, notices = _contenders(study, options)
    candidates: list[Candidate] = []
    for place, contender in enumerate(contenders):
        stage = supervision.during(place / len(contenders), (place + 1) / len(contenders))
        try:
            candidate = tune(study, contender, stage)
        except (Invalid, TooLarge) as error:
            if not candidates:
                raise
            notices.append(Notice(code="not_tried", message=f"{contender.algorithm}: {error}"))
            continue
        # A search of degrees that ends at 1 has found the ridge model that is listed already.
        if contender.degree == options.degree or candidate.tuned.get("degree") != 1:
            candidates.append(candidate)
    scores = [candidate.score for candidate in candidates]
    winner = candidates[simplest_of(scores, candidates[0].training.response_sd)]
    leaderboard = [
        Contender(algorithm=c.options.algorithm, **dict(c.score.trial(c.tuned)))
        for c in sorted(candidates, key=lambda candidate: candidate.score.mse)
    ]
    return replace(winner, leaderboard=leaderboard, notices=winner.notices + notices)
