import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.api.samples import HOUSES, line
from tests.service import expect, refusal


def stored(api, model_id):
    return json.loads((api.data_dir / "models" / f"{model_id}.json").read_text())


def point(api, name, model_id):
    return api.http.put(f"/aliases/{name}", json={"model_id": model_id})


def test_pages_run_from_newest_to_oldest(api):
    models = [api.fit(**line(slope), name="paged") for slope in range(1, 6)][::-1]
    query, listed = {"name": "paged", "limit": 2}, []
    while (page := expect(api.http.get("/models", params=query)))["next"]:
        listed += page["models"]
        query["cursor"] = page["next"]
    listed += page["models"]
    assert listed == [{key: model[key] for key in listed[0]} for model in models]
    assert refusal(api.http.get("/models?limit=0")) == "`limit` must be at least 1, not '0'."


def test_replicas_see_new_and_deleted_models_at_once(api, replica):
    model = api.fit(**line(2))
    assert replica.predict(model["id"], X=[[5]]) == pytest.approx([10])
    assert api.http.delete(f"/models/{model['id']}").status_code == 204
    assert refusal(replica.post("/predict", model_id=model["id"], X=[[5]]), 404)
    assert refusal(replica.http.delete(f"/models/{model['id']}"), 404)


@pytest.mark.parametrize("options", [{}, {"algorithm": "svr"}, {"degree": 2, "log": ["area"]}])
def test_an_import_keeps_its_id_and_may_be_repeated(api, strict, options):
    model = api.fit(data=HOUSES, target="price", **options)
    export, before = expect(api.http.get(f"/models/{model['id']}/export")), stored(api, model["id"])
    for service in (strict, strict, api):
        assert expect(service.http.post("/models", json=export), 201) == model
    assert stored(api, model["id"]) == before  # with its report's sample
    assert stored(strict, model["id"]) == before | {"sample": None}
    assert strict.predict(model["id"], data=HOUSES) == api.predict(model["id"], data=HOUSES)


def test_an_import_never_replaces_a_model(api, replica):
    first, second = (stored(api, api.fit(**line(slope))["id"]) for slope in (2, 3))
    impostor = second | {"id": first["id"]}
    assert "never changes" in refusal(api.http.post("/models", json=impostor), 409)
    assert replica.predict(first["id"], X=[[1]]) == pytest.approx([2])
    api.http.delete(f"/models/{first['id']}")
    expect(api.http.post("/models", json=impostor), 201)
    assert replica.predict(first["id"], X=[[1]]) == pytest.approx([3])  # not what it had loaded
    del impostor["id"]
    assert expect(api.http.post("/models", json=impostor), 201)["id"] > second["id"]


def mutations(value):
    """Copies of a JSON value, each with one part changed."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from (value | {key: changed} for changed in mutations(part))
    elif isinstance(value, list) and value:
        yield from (value[:-1], value * 2)
        yield from ([changed, *value[1:]] for changed in mutations(value[0]))
    else:
        yield from (None, -1, 10**6, 1e308, "x")


@pytest.mark.parametrize("options", [{"degree": 2}, {"algorithm": "svr"}])
def test_a_tampered_import_is_refused_or_harmless(api, options):
    export = stored(api, api.fit(data=HOUSES, target="price", **options)["id"]) | {"sample": None}
    del export["id"]
    for predictor in mutations(export["predictor"]):
        reply = api.http.post("/models", json=export | {"predictor": predictor})
        assert reply.status_code in (201, 422), predictor
        if reply.is_success:
            answer = api.post("/predict", model_id=reply.json()["id"], data=HOUSES)
            assert answer.status_code == 422 or np.isfinite(expect(answer)["predictions"]).all()


def test_edited_coefficients_are_not_imported(api):
    export = stored(api, api.fit(data=HOUSES, target="price")["id"])
    for edit in ({"intercept": 7}, {"coefficients": export["coefficients"] | {"area": 1000}}):
        assert "can't be edited" in refusal(api.http.post("/models", json=export | edit))


def test_what_is_no_model_is_not_imported(api):
    assert "JSON" in refusal(api.send("/models", "{", "application/json"), 400)
    assert "format_version" in refusal(api.post("/models", format_version=99))
    assert "--data-binary" in refusal(api.http.post("/models", files={"data": b"{}"}), 415)


def test_an_alias_promotes_and_rolls_back(api, replica):
    old, new = (api.fit(**line(slope))["id"] for slope in (2, 3))
    for model_id in (old, new, new, old):
        assert expect(point(api, "live", model_id))["model_id"] == model_id
        assert expect(replica.post("/predict", model_id="live", X=[[1]]))["model_id"] == model_id
    alias = expect(replica.http.get("/aliases/live"))
    assert [move["model_id"] for move in alias["history"]] == [old, new, old]
    assert alias in expect(api.http.get("/aliases"))["aliases"]
    assert expect(api.http.get("/models/live"))["id"] == old
    assert "live" in refusal(replica.http.delete(f"/models/{old}"), 409)
    assert api.http.delete("/aliases/live").status_code == 204
    assert refusal(api.http.get("/aliases/live"), 404)
    assert api.http.delete(f"/models/{old}").status_code == 204


def test_bad_aliases(api, houses):
    for name in (houses, ".hidden", "two%20words", "line%0A", "a" * 65):
        assert "can't name an alias" in refusal(point(api, name, houses))
    assert refusal(point(api, "dangling", "0" * 24), 404)
    assert refusal(api.http.put("/aliases/a", content="[1"), 400)
    assert "model_id" in refusal(api.http.put("/aliases/a", json={"id": houses}))


def test_no_prediction_fails_while_models_are_switched_and_deleted(api, replica):
    def switch():
        for slope in range(2, 25):
            previous = expect(api.http.get("/aliases/busy"))["model_id"]
            expect(point(api, "busy", api.fit(**line(slope))["id"]))
            assert api.http.delete(f"/models/{previous}").status_code == 204

    expect(point(api, "busy", api.fit(**line(1))["id"]))
    slopes = []
    with ThreadPoolExecutor() as pool:
        switching = pool.submit(switch)
        while not switching.done():
            slopes.append(round(replica.predict("busy", X=[[1]])[0]))
        switching.result()
    assert slopes == sorted(slopes)


def test_concurrent_moves_all_reach_the_history(api, replica):
    ids = [api.fit(**line(slope))["id"] for slope in range(1, 13)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda server, id: point(server, "raced", id), [api, replica] * 6, ids))
    history = expect(api.http.get("/aliases/raced"))["history"]
    assert sorted(move["model_id"] for move in history) == ids
