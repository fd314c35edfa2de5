"""What a fit learns about reading its table holds for later requests too."""

import pytest

from tests.service import expect

ROWS = [(x, town, 2 * x + 5 * (town == "York")) for x in range(20) for town in ("Bath", "York")]
TABLE = "x,town,y\n" + "".join(f"{x},{town},{y}\n" for x, town, y in ROWS)


def predictions(api, model, table):
    return expect(api.send("/predict", table, "text/csv", model_id=model["id"]), 200)["predictions"]


def test_a_stored_model_keeps_its_gaps_and_matches_levels_loosely(api):
    odd = "-999,Bath,19\n-999,YORK,24\nrefused,york.,24\n"
    model = expect(api.send("/fit", TABLE + odd, "text/csv", target="y", gaps="refused"), 201)
    assert {"gap_code", "merged_levels"} <= {warning["code"] for warning in model["warnings"]}
    assert model["coefficients"] == pytest.approx({"x": 2, "town[York]": 5})
    later = "x,town\n-999,bath\nRefused,YORK\n1,york\n"
    assert predictions(api, model, later) == pytest.approx([19, 24, 7])
    reply = api.post("/predict", model_id=model["id"], X=[[-999, "BATH"]])
    assert expect(reply, 200)["predictions"] == pytest.approx([19])


def test_every_row_gets_a_prediction_and_sums_are_not_fitted(api):
    table = TABLE + ",,12\n380,,872\n"
    model = expect(api.send("/fit", table, "text/csv", target="y"), 201)
    assert model["n_rows"] == 41
    assert len(predictions(api, model, table)) == 42
    assert predictions(api, model, "x,town\n1,Bath\n,\n3,Bath\n,\n") == pytest.approx([2, 12, 6])


def test_residuals_line_up_under_a_first_row_of_sums(api):
    table = TABLE.replace("y\n", "y\n380,Razem,860\n", 1)
    model = expect(api.send("/fit", table, "text/csv", target="y"), 201)
    reply = api.send("/evaluate", table, "text/csv", model_id=model["id"], residuals=True)
    assert expect(reply, 200)["residuals"] == [None, *[pytest.approx(0, abs=1e-9)] * 40]


def test_a_counter_stays_if_the_dates_beside_it_are_excluded(api):
    table = "t,day,y\n" + "".join(f"{t},2024-01-{t:02},{3 * t}\n" for t in range(1, 21))
    for exclude, kept in [([], "day"), (["day"], "t")]:
        model = expect(api.send("/fit", table, "text/csv", target="y", exclude=exclude), 201)
        assert model["coefficients"] == pytest.approx({kept: 3})
