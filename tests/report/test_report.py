import re
from html.parser import HTMLParser

import numpy as np
import orjson
import pytest

from leastwise.errors import Invalid
from leastwise.model.model import Model
from leastwise.report.additive import calendar_of, pairs_of
from leastwise.report.charts import Chart
from leastwise.report.effects import effects_of
from leastwise.report.html import render_report
from leastwise.report.points import Points
from leastwise.report.residuals import residual_charts
from leastwise.report.timeline import timeline_of
from leastwise.report.wording import number, short
from tests.in_process import fit, mixed, prediction
from tests.report.cases import CASES, HOSTILE, MONTHS, model_of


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


def charts_of(model):
    return [figure for figure in effects_of(model, None) if isinstance(figure, Chart)]


def points_of(model):
    return Points(model, model.sample)


@pytest.mark.parametrize("case", CASES)
def test_a_report_is_small_and_self_contained(case):
    report = Report(model_of(case))
    assert len(report.html) < 700_000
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
        ("gd", ["Loss curve"]),
        ("lasso", ["Choosing alpha", "Coefficient path", "a fit that did not see it"]),
        ("svr", ["ε-tube", "Support vector", "Choosing C", "Choosing gamma"]),
        ("auto", ["Leaderboard", "kept"]),
        ("degree", ["Choosing degree", "x^2"]),
        ("logged", ["log(y) =", "(log scale)"]),
        ("dates", ["2022", "days from 1970-01-01", "Over time", "What it expects next", "later"]),
        ("date_target", ["Jan 2022", " days That is its average miss"]),
        ("gam", ["Columns that act together", "bill_depth_mm, by species", " with "]),
        ("shop", ["The calendar", "day: time of year", "Jul", "25 Dec", "The trend alone"]),
        ("groups", ["less than one model for all", "In the largest group", "Gentoo 123"]),
        ("calendar", ["Drawn for one day of the week"]),
        (
            "quantile",
            ["90% of rows at or below", "Predicted 90% quantile", "Pinball", "It holds up"],
        ),
        ("levels", ["1,474 rarer levels", "500 strongest of 1,500 terms", "extreme"]),
        ("wide", ["12 strongest of 300 columns"]),
        ("exact", ["The fit is exact"]),
        ("three_rows", ["With only 3 rows"]),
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
    assert "no better than guessing" in text
    assert "nothing that needs a change" not in text
    assert "not tested on new rows" in Report(fit(data, y, cv=0)).text


@pytest.mark.parametrize("case", ["ols", "svr_penguins"])
def test_it_leads_with_the_held_out_miss_and_the_drivers_and_ends_with_the_notes(case):
    model = model_of(case)
    lead, _, rest = Report(model).text.partition("What each column does")
    metrics = model.metrics.test or model.metrics.cv or model.metrics.train
    assert f"usually off by about {metrics.mae:.3g} " in lead
    places = [lead.index(f" {entry.column} ") for entry in model.importance]
    assert places == sorted(places)
    assert "Dropped 2 rows" in rest.partition("Details")[2]


def test_the_verdict_says_how_much_worse_new_rows_do():
    X = np.random.default_rng(2).normal(size=(60, 41))
    model = fit({f"x{i}": X[:, i] for i in range(40)}, 9 * X[:, 0] + X[:, 40])
    ratio = model.metrics.cv.rmse / model.metrics.train.rmse
    assert re.search(f"Use it with care.*{ratio:.2g} times worse on new rows", Report(model).text)


def test_an_equation_is_whole_or_absent():
    def terms_in_equation(model):
        return Report(model).tags.count("var") - 1

    assert terms_in_equation(model_of("ols")) == len(model_of("ols").coefficients)
    assert 'class="equation"' not in Report(model_of("wide")).html


def test_a_level_is_shown_against_the_average_with_its_rows():
    towns = np.array(["lone"] + ["a"] * 10 + ["b"] * 29)
    y = np.select([towns == "lone", towns == "a"], [-900.0, 20], 60) + np.arange(40) % 2
    [chart] = effects_of(fit({"town": towns.tolist()}, y), None)
    assert [(bar.label, bar.note) for bar in chart.bars] == [("b", "29"), ("a", "10")]
    expected = [y[towns == town].mean() - y.mean() for town in "ba"]
    assert [bar.value for bar in chart.bars] == pytest.approx(expected)
    assert "1 rarer level" in chart.caption


@pytest.mark.parametrize(
    "levels", [MONTHS, ["Monday", "Tuesday", "Friday"], ["2月", "10月", "11月"], ["Q1", "Q2", "Q3"]]
)
def test_levels_with_an_order_of_their_own_keep_it(levels):
    y = np.arange(10 * len(levels)) % len(levels) % 2 + np.linspace(0, 0.1, 10 * len(levels))
    [chart] = effects_of(fit({"when": levels * 10}, y), None)
    assert [bar.label for bar in chart.bars] == levels


def test_a_pairs_lines_are_the_models_predictions():
    random = np.random.default_rng(4)
    x, kind = random.uniform(1, 5, 600), random.choice(["up", "down"], 600)
    y = np.exp(np.where(kind == "up", x, 6 - x) / 2 + random.normal(size=600) / 20)
    model = fit({"x": x, "kind": kind.tolist()}, y, algorithm="gam", interactions=["x:kind"])
    [chart] = pairs_of(model)
    assert {line.label for line in chart.layers} == {"up", "down"}
    for line in chart.layers:
        rows = {"x": line.x, "kind": [line.label] * len(line.x)}
        assert line.y == pytest.approx(prediction(model, rows).predictions)


def test_each_groups_line_has_that_groups_slope():
    model = model_of("groups")
    [chart] = charts_of(model)
    slopes = {line.label: np.polyfit(line.x, line.y, 1)[0] for line in chart.layers}
    expected = {name: own.coefficients["flipper_length_mm"] for name, own in model.groups.items()}
    assert slopes == pytest.approx(expected)


def test_the_calendar_shows_the_weekday_that_differs():
    [bars] = [one for one in calendar_of(model_of("shop")) if one.title == "day: weekday"]
    changes = {bar.label: bar.value for bar in bars.bars}
    expected = dict.fromkeys(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], -10) | {"Sat": 60}
    assert list(changes) == list(expected)
    assert changes == pytest.approx(expected, abs=2)


def test_a_forecast_goes_on_past_the_last_date_at_the_level_of_the_past():
    model = model_of("shop")
    layers = layers_of(timeline_of(model, points_of(model)))
    assert layers["train"].x[0] < layers["held"].x[0] < layers["train"].x[-1] < layers["fit"].x[0]
    days = layers["fit"].x - np.datetime64("2021-01-04").astype(int)
    truth = 310 + days / 50 + 30 * np.sin(days / 58.1)
    assert layers["fit"].y == pytest.approx(truth, abs=10)


def test_a_column_that_others_determine_gets_no_flat_curve():
    a, b, noise = np.random.default_rng(3).normal(size=(3, 100))
    model = fit({"a": a, "b": b, "total": a + b}, a + b + noise / 9)
    assert {chart.title for chart in charts_of(model)} == {"a", "b"}
    assert "no chart of total" in Report(model).text


def test_advice_is_marked_whole_whatever_the_name():
    assert "<code>log=价格(万元)</code>" in Report(model_of("prices")).html


def test_shortened_names_stay_distinct():
    names = [f"{'long ' * 50}{middle}{' name' * 50}" for middle in "ab"]
    assert short(names[0]) != short(names[1])
    assert len(short(names[0])) <= 200


def test_a_tube_too_thin_to_see_is_said_to_be():
    x = np.linspace(0, 1, 50)
    thin = fit({"x": x}, x, algorithm="svr", kernel="linear", epsilon=0.001)
    assert "±0.001: thinner than the line" in Report(thin).text
    assert "thinner" not in Report(model_of("svr")).text


@pytest.mark.parametrize("case", ["ols", "svr_penguins"])
def test_without_points_the_sample_plays_no_part(case):
    model = model_of(case)
    html = render_report(model, with_points=False)
    assert html == render_report(model.model_copy(update={"sample": None}), with_points=False)
    assert "read key" in html


@pytest.mark.parametrize("case", ["degree", "logged", "svr"])
def test_the_curve_and_its_band_are_the_models_predictions(case):
    model = model_of(case)
    layers = layers_of(effects_of(model, points_of(model))[0])
    expected = prediction(model, {"x": layers["fit"].x}, interval=0.95)
    assert layers["fit"].y == pytest.approx(expected.predictions)
    assert layers["interval"].top == pytest.approx(expected.upper)


@pytest.mark.parametrize("case", ["ols", "dates"])
def test_an_effect_curve_has_its_coefficient_for_a_slope(case):
    model = model_of(case)
    slopes = {}
    for chart in charts_of(model):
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


@pytest.mark.parametrize("case", ["auto", "logged", "dates", "svr", "shop"])
def test_an_edited_export_still_has_a_report(case):
    models = list(edited_exports(case))
    for path, model in models[:: len(models) // 12]:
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
