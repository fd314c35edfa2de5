"""Past its last date, a forecast's intervals widen, and a poor one says that it is poor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastwise.errors import Invalid
from leastwise.model.model import Model
from tests.in_process import fit, prediction

DAYS = np.datetime64("2024-01-01") + np.arange(360)
PAST, AHEAD = {"day": DAYS[:300]}, {"day": DAYS[300:]}


def noise(seed):
    return np.random.default_rng(seed).normal(size=360)


def coverage_and_widths(series, **options):
    covered, widths = [], []
    for y in series:
        model = fit(PAST, y[:300], diagnostics=False, **options)
        reply = prediction(model, AHEAD, interval=0.9)
        covered.append((reply.lower <= y[300:]) & (y[300:] <= reply.upper))
        widths.append(reply.upper - reply.lower)
    return np.mean(covered), np.mean(widths, axis=0)


@pytest.mark.parametrize("options", [{}, {"algorithm": "ridge", "alpha": 0.1}])
def test_intervals_cover_a_random_walk(options):
    walks = [noise(seed).cumsum() for seed in range(40)]
    coverage, widths = coverage_and_widths(walks, **options)
    assert 0.85 < coverage < 0.98
    assert widths[-1] > 1.3 * widths[0]
    assert coverage_and_widths(walks, cv_strategy="shuffle", **options)[0] < 0.7


def test_intervals_of_a_true_trend_widen_little():
    coverage, widths = coverage_and_widths(noise(seed) + np.arange(360) for seed in range(20))
    assert 0.88 < coverage < 0.96
    assert widths[0] < widths[-1] < 1.4 * 2 * 1.645


def test_intervals_within_the_dates_and_for_the_mean_are_the_ordinary_ones():
    y = noise(0)[:300]
    models = fit(PAST, y), fit(PAST, y, cv_strategy="shuffle")
    for data, kind in ((PAST, "prediction"), (AHEAD, "confidence")):
        assert_allclose(
            *(prediction(m, data, interval=0.9, interval_type=kind).upper for m in models)
        )


@pytest.mark.parametrize(
    ("y", "options", "reason"),
    [
        (np.arange(360) + noise(0), {"degree": 2}, "a polynomial"),
        (np.arange(360) + noise(0), {"algorithm": "svr"}, "a kernel"),
        (np.abs(np.arange(360) - 150.0), {}, "repeating the last value"),
        (noise(0) + 9 * (np.arange(360) < 20), {}, "the mean"),
    ],
)
def test_a_model_that_cannot_be_trusted_says_so_past_its_dates(y, options, reason):
    model = Model.from_json(fit(PAST, y[:300], **options).to_json())
    (warning,) = prediction(model, {"day": DAYS[298:303]}).warnings
    assert (warning.code, warning.column) == ("extrapolation", "day")
    assert "(2024-10-26) in 3 rows" in warning.message
    assert reason in warning.message
    assert not prediction(model, PAST).warnings


@pytest.mark.parametrize("options", [{}, {"cv": 0}, {"cv": 0, "test_size": 0.1}])
def test_a_sound_forecast_gets_no_warning(options):
    model = fit(PAST, np.arange(300) + noise(0)[:300], **options)
    reply = prediction(model, AHEAD, interval=0.9)
    assert not reply.warnings
    assert (np.diff(reply.upper - reply.lower) > 0).all()


def test_a_stored_forecast_must_name_a_date():
    stored = fit(PAST, noise(0)[:300]).to_json()
    with pytest.raises(Invalid, match="damaged"):
        Model.from_json(
            stored.replace(b'"forecast": {"column":"day"', b'"forecast": {"column":"x"')
        )
