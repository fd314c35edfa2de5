import re
from html.parser import HTMLParser

import numpy as np
import orjson
import pytest

from leastwise.errors import Invalid
from leastwise.model.model import Model
from leastwise.report.effects import effects_of
from leastwise.report.html import render_report
from leastwise.report.points import Points
from leastwise.report.residuals import residual_charts
from leastwise.report.wording import number
from tests.in_process import fit, mixed, prediction
from tests.report.cases import CASES, HOSTILE, model_of


class Report(HTMLParser):
    def __init__(self, model, with_points=True):
        super().__init__()
        self.html, self.tags, self.attributes, self.text = (
            render_report(model, with_points),
            [],
            [],
            "",
        )
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += re.sub(r"\s+", " ", data)


def layers_of(chart):
    return {layer.style: layer for layer in chart.layers}


def points_of(model):
    return Points(model, model.sample)


@pytest.mark.parametrize("case", CASES)
def test_a_report_is_small_and_self_contained(case):
    report = Report(model_of(case))
    assert len(report.html) < 600_000
    assert report.tags.count("style") == 1
    assert not {"script", "link", "img"} & set(report.tags)
    for name, value in report.attributes:
        assert name not in ("style", "src")
        assert name != "href" or value.startswith("#")
    assert not re.search(r"\b(nan|inf|None)\b", report.html)


@pytest.mark.parametrize(
    ("case", "phrases"),
    [
        ("ols", ["Held-out row", "95% interval", "Normal Q-Q", "Leverage and influence"]),
        ("gd", ["Loss curve", "Training error (RMSE)", "for an honest figure"]),
        ("lasso", ["Choosing alpha", "Coefficient path", "Standardised effects", "held out by"]),
        ("svr", ["ε-tube", "Support vector", "Choosing C", "Choosing gamma"]),
        ("auto", ["Leaderboard", "kept"]),
        ("degree", ["Choosing degree", "x^2"]),
        ("logged", ["log(y) =", "(log scale)"]),
        ("dates", ["2022", "days from 1970-01-01"]),
        ("levels", ["24 commonest of 1,500 levels", "100 strongest of 1,500 terms", "extreme"]),
        ("wide", ["12 strongest of 300 features", "284 weaker terms"]),
        ("exact", ["The fit is exact"]),
        ("three_rows", ["Too few rows"]),
        ("unchecked", ["keeps no sample", "diagnostics=false"]),
        ("hostile", HOSTILE),
    ],
)
def test_a_report_says_what_applies(case, phrases):
    text = re.sub(r"\s+", " ", Report(model_of(case)).text)
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_the_verdict_hides_no_weights_interaction_or_want_of_gain():
    data, y = mixed(0)
    text = Report(fit(data, y, np.linspace(1, 2, len(y)), interactions=["a:town"])).text
    assert re.search(r"weighted by w.*with town at t00\d", text)
    text = Report(fit(data, y, algorithm="lasso", alpha=100)).text
    assert "No gain" in text
    assert "No findings" not in text


def test_it_leads_with_the_held_out_error_and_the_findings():
    model = model_of("levels")
    verdict = Report(model).text.partition("What each feature does")[0]
    assert number(model.metrics.cv.rmse) in verdict
    assert model.diagnostics.findings
    assert all(f.message.replace("`", "") in verdict for f in model.diagnostics.findings)


@pytest.mark.parametrize("case", ["ols", "svr_penguins"])
def test_without_points_the_sample_plays_no_part(case):
    def drawn(model):
        return re.sub(r"\b[mp][0-9a-f]{10}\b", "", render_report(model, with_points=False))

    model = model_of(case)
    assert drawn(model) == drawn(model.model_copy(update={"sample": None}))
    assert "read key" in drawn(model)


@pytest.mark.parametrize("case", ["degree", "logged", "svr"])
def test_the_curve_and_its_band_are_the_models_predictions(case):
    model = model_of(case)
    layers = layers_of(effects_of(model, points_of(model)).curves[0])
    expected = prediction(model, {"x": layers["fit"].x}, interval=0.95)
    assert layers["fit"].y == pytest.approx(expected.predictions)
    assert layers["interval"].top == pytest.approx(expected.upper)


@pytest.mark.parametrize("case", ["ols", "dates"])
def test_an_effect_curve_has_its_coefficient_for_a_slope(case):
    model = model_of(case)
    slopes = {}
    for chart in effects_of(model, None).curves:
        line = layers_of(chart)["fit"]
        slopes[chart.title] = np.polyfit(line.x, line.y, 1)[0]
    numeric = [feature.name for feature in model.features if feature.type != "category"]
    assert slopes == pytest.approx({name: model.coefficients[name] for name in numeric})


@pytest.mark.parametrize("case", ["svr", "svr_penguins"])
def test_the_marked_support_vectors_are_the_models(case):
    model = model_of(case)
    assert points_of(model).support.sum() == pytest.approx(model.solver.n_support, abs=2)


def test_rows_kept_for_being_extreme_do_not_bend_the_quantiles():
    x, noise = np.random.default_rng(1).normal(size=(2, 50_000))
    model = fit({"x": x}, x + noise)
    dots = layers_of(residual_charts(points_of(model))[2])["train"]
    assert len(dots.x) == sum(model.sample.random) < len(model.sample.rows)
    assert np.abs(dots.y - dots.x)[5:-5].max() < 0.4


def _edits(value, path=()):
    """Each field of an export, with values that a careless editor might give it."""
    if isinstance(value, dict):
        yield from ((path, odd) for odd in ({}, None))
        for name, part in value.items():
            yield from _edits(part, (*path, name))
    elif isinstance(value, list):
        yield from ((path, odd) for odd in ([], value[:1]))
        if value and isinstance(value[0], float):
            yield from ((path, [odd] * len(value)) for odd in (0.0, -1.7e308, 1.7e308))
            yield path, [(-1) ** place * 1.7e308 for place in range(len(value))]
        elif value:
            yield from _edits(value[0], (*path, 0))
    else:
        yield from ((path, odd) for odd in (None, 0, -1, 1.7e308, 5e-324, "x", 2**63 - 1))


def edited_exports(case):
    export = model_of(case).to_json(with_sample=False)
    for path, odd in _edits(orjson.loads(export)):
        fields = holder = orjson.loads(export)
        for step in path[:-1]:
            holder = holder[step]
        if path:
            holder[path[-1]] = odd
        try:
            yield path, Model.from_json(orjson.dumps(fields))
        except Invalid:
            continue


@pytest.mark.parametrize("case", ["auto", "logged", "dates", "svr"])
def test_an_edited_export_still_has_a_report(case):
    models = list(edited_exports(case))
    for path, model in models[:: len(models) // 20]:
        assert "</html>" in render_report(model, with_points=True), path


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1234567.8, "1,234,568"),
        (-0.000012346, "−1.235e−5"),
        (3e20, "3e20"),
        (-0.0, "0"),
        (None, "–"),
    ],
)
def test_numbers_read_well(value, text):
    assert number(value) == text
