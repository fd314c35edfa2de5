import json
import os
import shutil

import pytest

from leastwise.algorithms.registry import FitOptions
from leastwise.data.context import RunContext
from leastwise.errors import NotFound
from leastwise.fitting.fit import fit
from leastwise.model.model import new_identity
from leastwise.settings import Settings
from leastwise.store.cache import Cache
from leastwise.store.store import Store
from leastwise.tables.array_tables import table_from_arrays
from tests.stored_models import FOLDER


@pytest.fixture
def store(tmp_path):
    return Store(Settings(data_dir=tmp_path))


@pytest.fixture(scope="module")
def model():
    table = table_from_arrays({"x": [1.5, 2, 4, 7], "y": [2, 4.5, 8, 15]})
    return fit(table, FitOptions(target="y"), RunContext())


@pytest.fixture
def save(store, model):
    def save_a_copy():
        copy = model.model_copy(update=new_identity())
        store.models.save(copy.id, copy.to_json())
        return copy.id, store.models.path(copy.id)

    return save_a_copy


def test_an_alias_and_a_job_of_the_first_release_open_whole(store):
    shutil.copytree(FOLDER / "v1-aliases-and-jobs", store.disk.root, dirs_exist_ok=True)
    for path in store.disk.root.glob("*/*.json"):
        path.touch()  # or the jobs would have expired
        opened = getattr(store, path.parent.name).get(path.stem)
        assert opened.model_dump(mode="json").items() >= json.loads(path.read_text()).items()
    assert len([*store.aliases.by_name(), *store.jobs.newest_first()]) == 3


def test_a_key_expires_with_its_job(store):
    job, claim = store.keys.job_for("key", "request")
    with claim:
        store.jobs.cancel(job.id)
    store.tidy()
    assert store.keys.job_for("key", "request") == (store.jobs.get(job.id), None)
    os.utime(store.disk.root / f"jobs/{job.id}.json", (0, 0))
    store.tidy()
    assert not list(store.disk.root.glob("*/*.json"))


def listed(store):
    return [summary["id"] for summary in store.models.summaries()]


def test_a_model_is_loaded_on_demand_and_unchanged(store, save):
    model_id, path = save()
    assert (listed(store), store.loaded(model_id)) == ([model_id], None)
    assert store.load(model_id).to_json() == path.read_bytes()
    assert store.loaded(model_id) is store.load(model_id)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[: len(text) // 2],
        lambda text: text.replace('"predictor"', '"gone"'),
        lambda text: text.replace('"id": "0', '"id": "1'),
        lambda text: text.replace('"format_version": ', '"format_version": 9'),
    ],
)
def test_a_damaged_file_is_logged_once_left_and_not_listed(store, save, caplog, damage):
    (good, _), (bad, path) = save(), save()
    whole = path.read_text()
    path.write_text(damage(whole))
    with pytest.raises(NotFound, match="damaged"):
        store.load(bad)
    assert (listed(store), path.read_text()) == ([good], damage(whole))
    assert caplog.text.count(path.name) == 1
    path.write_text(whole)
    os.utime(path, (1, 1))
    assert listed(store) == [bad, good]


def test_a_reformatted_file_serves_and_a_stray_one_is_ignored(store, save):
    model_id, path = save()
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4, sort_keys=True))
    path.with_name("notes.json").write_text("{}")
    assert listed(store) == [model_id]


def test_a_write_is_synced_before_and_after_its_rename(store, save, monkeypatch):
    folder, seen = save()[1].parent, []
    monkeypatch.setattr(os, "fsync", lambda _: seen.append(len(list(folder.iterdir()))))
    save()
    assert seen == [1, 2]


def test_the_cache_drops_what_was_used_longest_ago():
    cache = Cache(100)
    cache.put("a", 1, 40)
    cache.put("b", 2, 40)
    cache.get("a")
    cache.put("c", 3, 40)
    assert [cache.get(key) for key in "abc"] == [1, None, 3]
    cache.put("d", 4, 500)
    assert [cache.get(key) for key in "acd"] == [None, None, 4]


def test_a_cancelled_job_stores_no_model(store):
    job, claim = store.jobs.create()
    with claim:
        store.jobs.update(job.id, status="cancelled")
        assert store.jobs.update(job.id, pytest.fail, status="succeeded").status == "cancelled"


def test_tidying_takes_only_what_is_old_and_unheld(store):
    (old, old_claim), (running, claim) = store.jobs.create(), store.jobs.create()
    old_claim.close()
    assert store.jobs.get(old.id).status == "failed"
    (store.disk.temporary / "body-left").touch()
    for path in store.disk.root.glob("*/*"):
        os.utime(path, (1, 1))
    with pytest.raises(NotFound, match="expired"):
        store.jobs.get(old.id)
    with claim:
        store.tidy()
        assert store.jobs.get(running.id).status == "queued"
        left = {path.name for path in store.disk.root.glob("*/*")}
        assert left == {claim.path.name, f"{running.id}.json"}
