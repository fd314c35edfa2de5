"""Guards on moving an alias, and what a read key learns of a model's life."""

from concurrent.futures import ThreadPoolExecutor

from tests.api.samples import ASYNC, HOUSES, READ_KEY, job_when, line, metric
from tests.service import expect, refusal

READER = {"authorization": f"Bearer {READ_KEY}"}


def point(api, name, model_id, headers=None, **more):
    return api.http.put(f"/aliases/{name}", json={"model_id": model_id, **more}, headers=headers)


def test_of_racing_promotions_one_wins(api, replica):
    first, *others = (api.fit(**line(slope))["id"] for slope in range(1, 8))
    reply = point(api, "contested", first)
    guard = {"if-match": reply.headers["etag"]}
    assert reply.json()["etag"] == replica.http.get("/aliases/contested").headers["etag"]
    with ThreadPoolExecutor(6) as pool:
        replies = pool.map(point, [api, replica] * 3, ["contested"] * 6, others, [guard] * 6)
    assert sorted(reply.status_code for reply in replies) == [200] + [412] * 5
    expect(point(api, "contested", first))  # back where it was, but not as it was
    assert refusal(api.http.delete("/aliases/contested", headers=guard), 412)


def test_the_forms_of_a_precondition(api, houses):
    assert "does not exist" in refusal(point(api, "guarded", houses, {"if-match": "*"}), 412)
    tag = expect(point(api, "guarded", houses, {"if-none-match": "*"}))["etag"]
    assert refusal(point(api, "guarded", houses, {"if-none-match": "*"}), 412)
    assert refusal(point(api, "guarded", houses, {"if-match": ""}), 412)  # an unset variable
    for match in ("*", f'"other", {tag}', f"W/{tag}", tag.strip('"')):
        assert expect(point(api, "guarded", houses, {"if-match": match}))["etag"] == tag
    assert api.http.delete("/aliases/guarded", headers={"if-match": tag}).status_code == 204


def test_a_move_that_clients_would_not_notice_needs_force(api):
    data = HOUSES | {"rooms": [1, 1, 2, 3, 2, 5]}

    def move(target, features, **more):
        model = api.fit(data=data, target=target, features=features)
        return point(api, "meaning", model["id"], **more)

    expect(move("price", ["area", "rooms"]))
    assert "predicts 'rooms'" in refusal(move("rooms", ["area"]), 409)
    assert "column 0" in refusal(move("price", ["rooms", "area"]), 409)
    assert "column 1" in refusal(move("price", ["area", "town"]), 409)
    expect(move("price", ["area"]))  # a bare X of the old width is refused, so it is noticed
    expect(move("rooms", ["area"], force=True))


def test_history_marks_deleted_models_and_aliases_are_paged(api):
    old, new = (api.fit(**line(slope))["id"] for slope in (2, 3))
    for name, model_id in (("zz1", old), ("zz1", new), ("zz2", new), ("zz3", new)):
        expect(point(api, name, model_id))
    api.http.delete(f"/models/{old}")
    page = expect(api.http.get("/aliases?cursor=zz&limit=2"))
    assert [move["deleted"] for move in page["aliases"][0]["history"]] == [False, True]
    last = expect(api.http.get("/aliases", params={"cursor": page["next"]}))
    assert ([alias["name"] for alias in last["aliases"]], last["next"]) == (["zz3"], None)


def test_rows_are_counted_by_alias(api):
    data = HOUSES | {"area": [1, 2, None, 4, 5, 6]}
    model = api.fit(data=data, target="price")["id"]
    expect(point(api, "counted", model))
    rows = {"area": [None, None, 1e6, 2, "?!"], "town": ["York", "Hull", "York", "Hull", "York"]}
    api.predict("counted", data=rows, unseen="average", on_error="null")
    api.predict(model, data=HOUSES)
    tensors = [{"name": "area", "datatype": "FP64", "shape": [1], "data": [2]}]
    tensors += [{"name": "town", "datatype": "BYTES", "shape": [1], "data": ["York"]}]
    expect(api.post("/v2/models/counted/infer", inputs=tensors))
    wanted = {"predicted": 5, "filled": 2, "unseen": 2, "outside_range": 1, "failed": 1}
    assert {k: metric(api, f"leastwise_rows_{k}_total", alias="counted") for k in wanted} == wanted
    refusal(api.post("/predict", model_id="no-such-alias", data=HOUSES), 404)
    assert not any(word in api.http.get("/metrics").text for word in ("no-such", model, "town"))


def test_a_read_key_learns_nothing_of_how_the_training_rows_spread(strict):
    model = strict.fit(data=HOUSES, target="price")["id"]
    assert expect(strict.http.get(f"/models/{model}/export"))["profile"]
    export = expect(strict.http.get(f"/models/{model}/export", headers=READER))
    assert export["profile"] is None
    assert expect(strict.http.post("/models", json=export), 201)
    assert "profile" not in expect(strict.http.get(f"/models/{model}"))
    assert "API key" in refusal(strict.post("/inspect", READER, data=HOUSES, model_id=model), 403)
    assert expect(strict.post("/inspect", READER, data=HOUSES))["columns"][0]["drift"] is None
    columns = expect(strict.post("/inspect", data=HOUSES, model_id=model))["columns"]
    assert [column["drift"] is None for column in columns] == [False, False, True]


def test_a_read_key_lists_jobs_without_their_reasons_or_keys(strict):
    headers = ASYNC | {"idempotency-key": "private"}
    reply = strict.post("/fit", headers, data={"y": ["private"] * 3, "x": [1, 2, 4]}, target="y")
    assert "private" in job_when(strict, reply.headers["location"], "failed")["error"]["detail"]
    listed = strict.http.get("/jobs", headers=READER)
    assert reply.json()["id"] in listed.text
    assert "private" not in listed.text
