"""Files that are streamed give the model that an upload gives."""

import os
import subprocess
import sys
from pathlib import Path

import distributed
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from leastwise.algorithms.registry import FitOptions
from leastwise.api.batches import Batch
from leastwise.data import cluster
from leastwise.data.context import RunContext
from leastwise.errors import Invalid, Unavailable
from leastwise.fitting import levels
from leastwise.fitting.fit import fit
from leastwise.model.evaluate import evaluate
from leastwise.model.options import EvaluateOptions, PredictOptions
from leastwise.solvers import crossing
from leastwise.tables.array_tables import table_from_arrays
from leastwise.training import additive
from tests.in_process import slopes
from tests.service import Service, expect, refusal, until

N_ROWS, N_FILES = 6000, 12


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    Z, shop = rng.normal(size=(4, N_ROWS)), rng.integers(150, size=N_ROWS)
    town = np.sort(rng.integers(4, size=N_ROWS))  # so that early files lack the later levels
    y = 50 + Z.T @ [3, -2, 1, 0.5] + town + np.sin(shop) + rng.normal(size=N_ROWS)
    columns = {
        "seconds": 1.7e9 + 1e3 * Z[0],
        "tiny": 1e-9 * (Z[1] + Z[0]),
        "huge": 1e12 * Z[2],
        "gappy": np.where(rng.random(N_ROWS) < 0.1, np.nan, Z[3]),
        "town": np.char.mod("town %d", town),
        "shop": np.char.mod("shop %d", shop),
        "w": rng.integers(4, size=N_ROWS) * 0.5,
        "y": np.where(rng.random(N_ROWS) < 0.02, np.nan, y),
    }
    return pl.DataFrame(columns).fill_nan(None)


@pytest.fixture(scope="module")
def root(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for number, part in enumerate(frame.iter_slices(N_ROWS // N_FILES)):
        part.write_parquet(folder / f"{number:02}.parquet")
        part.write_csv(folder / f"{number:02}.csv")
    return folder


def uploaded(frame):
    return table_from_arrays(frame.to_dict(as_series=False))


def streamed(root, pattern="*.parquet", options=None, **context):
    options = FitOptions(source=pattern, target="y", **options or {})
    return fit(None, options, RunContext(source_root=root, **context))


CASES = [
    {},
    {"missing": "drop", "weights": "w", "test_size": 0.2},
    {"exclude": ["gappy", "shop"], "degree": 3, "covariance": "newey_west"},
    {"missing": "drop", "cluster": "shop", "reference": ["town:town 2"]},
    {"algorithm": "ridge", "degree": 2, "cv_strategy": "time"},
    {"algorithm": "lasso", "cv_strategy": "group", "group": "shop", "test_size": 0.1},
    {"algorithm": "elastic_net", "exclude": ["shop"], "weights": "w", "log": ["y"]},
    {"algorithm": "gd", "exclude": ["shop"], "tol": 1e-13, "cv": 3},
    {"algorithm": "lasso", "alpha": 1e-3, "exclude": ["shop"]},
    {"algorithm": "poisson", "exposure": "seconds", "missing": "drop"},
    {"algorithm": "huber", "exclude": ["shop"], "cv": 2},
]


@pytest.mark.parametrize("options", CASES, ids=str)
@pytest.mark.parametrize("pattern", ["*.parquet", "*.csv"])
def test_a_source_gives_the_same_model_as_an_upload(frame, root, options, pattern):
    wanted = fit(uploaded(frame), FitOptions(target="y", **options), RunContext())
    model = streamed(root, pattern, options)
    assert (model.features, model.warnings) == (wanted.features, wanted.warnings)
    assert model.intercept == pytest.approx(wanted.intercept, rel=1e-10)
    sizes, errors = np.abs(slopes(wanted)), slopes(model) - slopes(wanted)
    if options.get("algorithm") == "elastic_net":
        # A shift of all the levels changes no prediction, and only a small penalty pins it.
        is_level = np.array(["[" in name for name in wanted.coefficients])
        assert abs(errors[is_level].mean()) <= 1e-8 * sizes[is_level].max()
        errors[is_level] -= errors[is_level].mean()
    assert (np.abs(errors) <= 1e-10 * sizes).all()
    for name, metrics in wanted.metrics:
        assert dict(getattr(model.metrics, name) or {}) == pytest.approx(dict(metrics or {}))
    assert model.diagnostics.durbin_watson == pytest.approx(wanted.diagnostics.durbin_watson)
    assert model.sample.rows == wanted.sample.rows
    for name, term in (wanted.inference.coefficients if wanted.inference else {}).items():
        assert model.inference.coefficients[name].std_error == pytest.approx(term.std_error)


def test_several_absorbed_categories_from_a_source(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(levels, "_MOST_WORK", 0)
    monkeypatch.setattr(crossing, "_FEW_CHUNKS", 3)  # so that equal cells are added up
    frame = frame.drop("gappy").with_columns(day=pl.format("d{}", pl.row_index() % 120))
    for number, part in enumerate(frame.iter_slices(N_ROWS // N_FILES)):
        part.write_parquet(tmp_path / f"{number:02}.parquet")
    model = streamed(tmp_path, options={"weights": "w"})
    monkeypatch.undo()
    wanted = fit(uploaded(frame), FitOptions(target="y", weights="w"), RunContext())
    assert [own.predictor.blueprint.layout.n_absorbed for own in (model, wanted)] == [2, 1]
    assert model.coefficients == pytest.approx(wanted.coefficients, rel=1e-7)
    assert dict(model.metrics.cv) == pytest.approx(dict(wanted.metrics.cv))
    assert model.inference.df_residual == wanted.inference.df_residual


@pytest.mark.parametrize("strategy", ["shuffle", "time"])
def test_gam_streams_the_rows_beyond_its_sample(frame, root, strategy, monkeypatch):
    monkeypatch.setattr(additive, "_SAMPLE_ROWS", 2000)
    options = {"algorithm": "gam", "weights": "w", "cv_strategy": strategy}
    model = streamed(root, options=options, max_cells=1000)
    wanted = fit(uploaded(frame), FitOptions(target="y", **options), RunContext())
    assert model.metrics.train.rmse == pytest.approx(wanted.metrics.train.rmse, rel=1e-4)
    assert model.metrics.cv.rmse == pytest.approx(wanted.metrics.cv.rmse, rel=1e-4)
    assert model.metrics.train.r2 > 0.9


def test_groups_from_a_source(frame, root):
    options = {"by": "shop", "weights": "w", "exclude": ["town"], "test_size": 0.1}
    wanted = fit(uploaded(frame), FitOptions(target="y", **options), RunContext())
    assert streamed(root, options=options).groups == wanted.groups
    with pytest.raises(Invalid, match="`by` needs every row in memory"):
        streamed(root, options=options, max_cells=1000)


def test_evaluating_a_source(frame, root):
    model, options = streamed(root), {"model_id": "", "weights": "w", "residuals": True}
    wanted = evaluate(model, uploaded(frame), EvaluateOptions(**options), RunContext())
    options = EvaluateOptions(source="*.csv", **options)
    got = evaluate(model, None, options, RunContext(source_root=root))
    assert dict(got.metrics) == pytest.approx(dict(wanted.metrics))
    assert_allclose(got.residuals, wanted.residuals)


def test_what_needs_every_row_is_refused_past_the_limit(root):
    assert streamed(root, max_cells=1000).n_rows > 5000
    with pytest.raises(Invalid, match=r"LEASTWISE_MAX_CELLS.*ols, ridge, lasso"):
        streamed(root, options={"algorithm": "svr"}, max_cells=1000)
    model = streamed(root, options={"algorithm": "auto", "exclude": ["shop"]}, max_cells=1000)
    assert "not_tried" in {warning.code for warning in model.warnings}


def test_a_source_over_http(api, root, tmp_path):
    assert "LEASTWISE_SOURCE_ROOT" in refusal(api.post("/fit", source="*.csv", target="y"))
    with Service(tmp_path, source_root=root, api_key="w" * 32, read_key="r" * 32) as service:
        model = service.fit(source="*.parquet", target="y")
        scored = expect(service.post("/evaluate", model_id=model["id"], source="*.parquet"))
        assert scored["metrics"] == pytest.approx(model["metrics"]["train"])
        assert refusal(service.post("/fit", source="../*", target="y"))
        reader = {"authorization": "Bearer " + "r" * 32}
        reply = service.post("/evaluate", reader, model_id=model["id"], source="*.parquet")
        assert "API key" in refusal(reply, 403)


@pytest.fixture
def dask(tmp_path):
    """A scheduler and two workers, each a process of its own: their address, and the workers."""
    command, started = str(Path(sys.executable).with_name("dask")), []
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    shared += ["--scheduler-file", str(note := tmp_path / "scheduler.json")]
    worker = ["worker", "--nthreads", "1", "--no-nanny"]
    try:
        for arguments in (["scheduler", "--port", "0"], worker, worker):
            process = subprocess.Popen(
                [command, *arguments, *shared],
                stderr=subprocess.DEVNULL,
                env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)},
            )
            started.append(process)
        until(note.exists)
        with distributed.Client(scheduler_file=str(note), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, started[1:]
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_same_model_even_if_a_worker_is_killed(root, dask, monkeypatch):
    address, workers = dask
    monkeypatch.setattr(additive, "_SAMPLE_ROWS", 2000)
    options = {"algorithm": "gam", "remainder": True, "exclude": ["shop"], "cv": 0}
    here, there = (streamed(root, options=options, dask_scheduler=at) for at in (None, address))
    assert there.metrics.train.rmse == pytest.approx(here.metrics.train.rmse, rel=1e-6)

    options = {"algorithm": "ridge", "weights": "w", "test_size": 0.1}
    local = streamed(root, options=options)

    def kill_a_worker_midway(share):
        if share > 0.4:
            workers[0].kill()

    for progress in (lambda _: None, kill_a_worker_midway):
        model = streamed(root, options=options, dask_scheduler=address, progress=progress)
        assert (model.coefficients, model.metrics) == (local.coefficients, local.metrics)
    assert [worker.poll() is None for worker in workers] == [False, True]
    with pytest.raises(Invalid, match="no logarithm"):  # a worker's error reaches the user
        streamed(root, options={"log": ["huge"]}, dask_scheduler=address)
    asked = PredictOptions(model_id="", source=local.request["source"], on_error="null")
    here, there = (
        pl.concat(Batch(local, asked).parts(None, RunContext(source_root=root, dask_scheduler=at)))
        for at in (None, address)
    )
    assert there.equals(here)

    workers[1].kill()
    workers[1].wait()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cluster, "_PATIENCE_SECONDS", 1)
        with pytest.raises(Unavailable, match="workers are running"):
            streamed(root, dask_scheduler=address)


def test_spellings_of_a_level_are_merged_across_files(tmp_path):
    for number, town in enumerate(["YORK", "York", "York"]):
        (tmp_path / f"{number}.csv").write_text("town,y\n" + f"Bath,1\n{town},4\n" * 5)
    model = fit(None, FitOptions(source="*.csv", target="y"), RunContext(source_root=tmp_path))
    assert model.coefficients == pytest.approx({"town[York]": 3})
    assert "merged_levels" in [warning.code for warning in model.warnings]
