import importlib
import json
import re
import subprocess
from io import BytesIO
from pathlib import Path

import pytest

from tests.api.samples import HOUSES, HOUSES_CSV
from tests.service import COMMAND, Service, expect

SPEC = Path(__file__).parents[2] / "openapi" / "openapi.json"
TYPESCRIPT = Path(__file__).with_name("typescript")


def run(tool, *arguments, cwd):
    command = [Path(COMMAND).with_name(tool), *arguments]
    ended = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout[-6000:] + ended.stderr[-2000:]
    return ended.stdout


def test_the_stored_spec_is_current(api, tmp_path):
    printed = json.loads(run("leastwise", "openapi", cwd=tmp_path))
    assert printed == expect(api.http.get("/openapi.json"))
    assert printed == json.loads(SPEC.read_text()), "run: leastwise openapi > openapi/openapi.json"


def test_no_request_option_has_a_default():
    spec = json.loads(SPEC.read_text())
    schemas = spec["components"]["schemas"]
    requests = [schemas[name] for name in schemas if name.endswith(("Request", "Form"))]
    assert '"default":' not in json.dumps([spec["paths"], requests])


def test_the_docs_page_needs_no_other_host(api):
    links = re.findall(r'(?:src|href)="([^"]+)"', api.http.get("/docs").text)
    assert links
    assert all(link.startswith("static/") for link in links)
    assert all(api.http.get(link).is_success for link in links)


def test_a_generated_client_fits_predicts_and_exports(api, tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    arguments = ["generate", "--path", SPEC, "--meta", "none", "--config", "config.json"]
    run("openapi-python-client", *arguments, cwd=tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    calls = (".api.modelling.fit", ".api.modelling.predict", ".api.models.export_model")
    package, models, types, fit, predict, export = (
        importlib.import_module(f"leastwise_client{name}")
        for name in ("", ".models", ".types", *calls)
    )
    file = types.File(BytesIO(HOUSES_CSV.encode()), "houses.csv")
    bodies = [
        (models.FitRequest.from_dict({"data": HOUSES, "target": "price"}), {}),
        (models.FitForm(data=file, target="price", features=["area", "town"]), {}),
        (types.File(BytesIO(HOUSES_CSV.encode())), {"target": "price"}),
    ]
    with package.Client(api.url, httpx_args={"trust_env": False}) as client:
        for body, query in bodies:
            model = fit.sync(client=client, body=body, **query)
            assert isinstance(model, models.ModelDescription), model
            request = models.PredictRequest.from_dict({"model_id": model.id, "data": HOUSES})
            answer = predict.sync(client=client, body=request)
            assert answer.predictions == pytest.approx(HOUSES["price"])
        for format in models.ExportModelFormat:
            direct = api.http.get(f"/models/{model.id}/export", params={"format": format.value})
            file = export.sync(model.id, client=client, format_=format)
            assert file.payload.read() == direct.content


@pytest.mark.skipif(not (TYPESCRIPT / "node_modules").exists(), reason="run: make typescript")
def test_a_generated_typescript_client_compiles_and_runs(api):
    command = ["npm", "test", "--silent", "--", api.url]
    ended = subprocess.run(command, cwd=TYPESCRIPT, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout[-6000:] + ended.stderr[-2000:]
    assert json.loads(ended.stdout.splitlines()[-1]) == pytest.approx([21, 21, 21])


def test_generated_requests_get_no_500_and_no_reply_outside_the_spec(tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    with Service(tmp_path / "data", max_fit_seconds=5) as api:
        model = api.fit(data=HOUSES, target="price")
        api.http.put("/aliases/example-model", json={"model_id": model["id"]})
        arguments = ["run", f"{api.url}/openapi.json", "--seed", "1", "--max-examples", "10"]
        arguments += ["--phases", "examples,fuzzing", "--suppress-health-check", "all"]
        arguments += ["--checks", f"{checks},response_schema_conformance"]
        assert run("schemathesis", *arguments, cwd=tmp_path)
