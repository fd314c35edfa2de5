import numpy as np
import pytest
from scipy import stats

from leastwise.data.context import RunContext
from leastwise.errors import Invalid
from leastwise.model.evaluate import evaluate
from leastwise.model.options import EvaluateOptions
from leastwise.stats.comparison import PairedErrors
from tests.in_process import fit, mixed, predict, prediction, table_of, take

DATA, Y = mixed(0, n=600)
OLD, NEW = slice(300), slice(300, None)
FRESH = take(DATA, NEW) | {"y": Y[NEW]}
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, 300)


def scored(model, data=FRESH, rival=None, **options):
    asked = EvaluateOptions(model_id="", **options)
    return evaluate(model, table_of(data), asked, RunContext(), rival)


@pytest.fixture(scope="module")
def model():
    return fit(take(DATA, OLD), Y[OLD])


@pytest.fixture(scope="module")
def rival():
    return fit(take(DATA, OLD), Y[OLD], features=["a", "town"])


def test_the_gain_and_its_interval_match_a_paired_bootstrap(model, rival):
    def gain(ours, theirs, weights):
        return np.diff(np.sqrt(np.average([ours**2, theirs**2], 1, weights)))[0]

    sample = (*(Y[NEW] - predict(own, FRESH) for own in (model, rival)), WEIGHTS)
    wanted = stats.bootstrap(sample, gain, paired=True, n_resamples=3000, rng=0).confidence_interval
    got = scored(model, FRESH | {"w": WEIGHTS}, rival, weights="w").against
    assert got.rmse_gain == pytest.approx(gain(*sample))
    assert (got.lower, got.upper) == pytest.approx(wanted, abs=0.08 * (got.upper - got.lower))
    assert got.metrics == scored(rival, FRESH | {"w": WEIGHTS}, weights="w").metrics


def test_the_interval_covers_the_true_gain():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        ours, more = rng.normal(size=(2, 100))
        halves = [
            PairedErrors.of(ours[s], (ours + more / 2)[s], np.ones(50)) for s in np.s_[:50, 50:]
        ]
        _, lower, upper = (halves[0] + halves[1]).rmse_gain()
        covered += lower < 1.25**0.5 - 1 < upper
    assert 930 < covered < 970


def test_a_model_against_itself_and_on_one_row(model, rival):
    same = scored(model, rival=model).against
    assert (same.rmse_gain, same.lower, same.upper) == (0, 0, 0)
    assert scored(model, take(FRESH, [0]), rival).against.lower is None


def test_a_rival_that_cannot_be_compared_is_refused(model, rival):
    with pytest.raises(Invalid, match="`against` predicts 'other'"):
        scored(model, rival=rival.model_copy(update={"target": "other"}))
    with pytest.raises(Invalid, match=r"For `against`.*'b'"):
        scored(rival, {name: FRESH[name] for name in ("a", "town", "y")}, model)


def test_groups_are_the_metrics_of_their_own_rows(model):
    shift = np.array([10, 2, np.nan])[np.arange(300) % 3]
    groups = scored(model, FRESH | {"shift": shift}, by="shift").groups
    assert list(groups) == ["2", "10", "(missing)"]
    for label, start in (("10", 0), ("2", 1), ("(missing)", 2)):
        wanted = scored(model, take(FRESH, slice(start, None, 3))).metrics
        assert groups[label].model_dump() == pytest.approx(wanted.model_dump())
    with pytest.raises(Invalid, match="coarser"):
        scored(model, take(FRESH, np.arange(12_000) % 300) | {"id": np.arange(12_000)}, by="id")


def test_coverage_is_that_of_the_intervals_of_the_scored_rows(model):
    bounds = prediction(model, FRESH, interval=0.8)
    inside = (bounds.lower <= Y[NEW]) & (Y[NEW] <= bounds.upper)
    gappy = FRESH | {"y": np.where(np.arange(300) < 50, np.nan, Y[NEW])}
    assert scored(model, gappy, interval=0.8).coverage == inside[50:].mean()


def test_the_models_weights_are_used_when_the_table_has_them():
    model = fit(take(DATA, OLD), Y[OLD], WEIGHTS)
    squares = (Y[NEW] - predict(model, FRESH)) ** 2
    with_column, without = scored(model, FRESH | {"w": WEIGHTS}), scored(model)
    assert (with_column.weights, without.weights) == ("w", None)
    assert with_column.metrics.mse == pytest.approx(np.average(squares, weights=WEIGHTS))
    assert without.metrics.mse == pytest.approx(squares.mean())
