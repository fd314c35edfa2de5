"""Models that a release has stored open whole, and predict as they did."""

import json
import shutil

import pytest

from leastwise.model.migrations import FORMAT_VERSION
from leastwise.model.model import ModelDescription
from tests.service import expect
from tests.stored_models import FOLDER, KINDS


def test_the_current_format_has_a_fixture_of_each_kind():
    assert {file.stem for file in FOLDER.glob(f"v{FORMAT_VERSION}/*.json")} == set(KINDS)


def assert_holds(now, stored):
    """A later release may add fields, at any depth, but changes and drops none."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(now[key], value)
    elif isinstance(stored, list):
        for pair in zip(now, stored, strict=True):
            assert_holds(*pair)
    else:
        assert now == stored


@pytest.mark.parametrize(
    "file", sorted(FOLDER.glob("*/*.json")), ids=lambda file: f"{file.parent.name}/{file.stem}"
)
def test_a_stored_model_is_served(api, file):
    stored = json.loads(file.read_text())
    expected = json.loads(file.parent.with_suffix(".json").read_text())
    (api.data_dir / "models").mkdir(exist_ok=True)
    shutil.copy(file, api.data_dir / "models" / f"{stored['id']}.json")

    described = expect(api.http.get(f"/models/{stored['id']}"))
    for field in ModelDescription.model_fields.keys() & stored.keys():
        assert_holds(described[field], stored[field])
    reply = expect(api.post("/predict", model_id=stored["id"], data=expected["data"], interval=0.8))
    for field, values in expected["replies"][file.stem].items():
        assert reply[field] == pytest.approx(values, rel=1e-10)
    assert api.http.get(f"/models/{stored['id']}/report").status_code == 200
    assert api.http.delete(f"/models/{stored['id']}").status_code == 204
